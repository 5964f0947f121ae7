package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
)

// service is the methods that a server offers, by name.
type service map[string]method

type method struct {
	run  func(ctx context.Context, arg string) (string, error)
	slow bool // It may block, so it must not run on a loop.
}

var methods = service{
	"echo":  {run: func(_ context.Context, arg string) (string, error) { return arg, nil }},
	"sleep": {run: sleep, slow: true},
}

// sleep stands in for a database query, or any other call that blocks.
func sleep(ctx context.Context, arg string) (string, error) {
	const longest = 10 * time.Second // Less than a shutdown waits.
	d, err := time.ParseDuration(arg)
	if err != nil || d < 0 || d > longest {
		return "", fmt.Errorf("want a duration from 0s to %v, not %.32q", longest, arg)
	}
	select {
	case <-time.After(d):
		return "slept " + d.String(), nil
	case <-ctx.Done(): // The connection has ended.
		return "", context.Cause(ctx)
	}
}

// handler needs no callback but onRequest. By default a half-close or a shutdown
// waits for the calls under way, and reading pauses while there are 64 of them.
func (s service) handler() reactor.Handler { return format.Handler(s.onRequest, nil) }

func (s service) onRequest(c *reactor.Conn, frame []byte) {
	request, err := parseMessage(frame)
	if err != nil {
		_ = c.CloseWithError(err)
		return
	}
	answer := func(result string, err error) { reply(c, request.id, result, err) }
	switch m, known := s[request.name]; {
	case !known:
		answer("", fmt.Errorf("unknown method %q", request.name))
	case m.slow:
		// Replies carry their ids, so none has to wait for an earlier one.
		reactor.OffloadUnordered(c, nil, func(ctx context.Context) (string, error) { return m.run(ctx, request.body) }, answer)
	default:
		answer(m.run(c.Context(), request.body))
	}
}

func reply(c *reactor.Conn, id uint64, result string, err error) {
	m := message{id, succeeded, result}
	if err != nil {
		m = message{id, failed, err.Error()}
	}
	// Any other error means that the connection has ended, and nobody is listening.
	if err := m.send(c); errors.Is(err, codec.ErrTooLarge) {
		reply(c, id, "", err)
	}
}
