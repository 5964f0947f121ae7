// Command rpc is a small remote procedure call server, and with -call its client.
// Calls share a connection, and a slow one holds up no other.
//
//	rpc [-addr 127.0.0.1:7002] [-backend auto] [-loops N]
//	rpc -call 'sleep 100ms' -call 'echo hello' [-timeout 1s] [-addr 127.0.0.1:7002]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/ringloop/ringloop/examples/internal/serve"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

func main() {
	var calls []string
	flag.Func("call", "be a client, and make this `call`: 'echo TEXT' or 'sleep DURATION' (may be repeated)", func(s string) error {
		calls = append(calls, s)
		return nil
	})
	timeout := flag.Duration("timeout", time.Second, "how long the client waits for each reply")
	serve.Main("127.0.0.1:7002", func(ctx context.Context, g *reactor.Group, addr string) error {
		if len(calls) > 0 {
			return callAll(ctx, g.Next(), addr, calls, *timeout)
		}
		return serve.Listen(ctx, g, addr, methods.handler(), reactor.ListenConfig{MaxConns: 10_000})
	})
}

// callAll makes all the calls at once, and prints their results in order.
func callAll(ctx context.Context, loop *reactor.Loop, addr string, calls []string, timeout time.Duration) error {
	cl := newClient(loop)
	if _, err := loop.Dial(ctx, "tcp", addr, cl.handler(), reactor.ConnConfig{}).Wait(ctx); err != nil {
		return err
	}
	results := make([]*tasks.Future[string], len(calls))
	for i, call := range calls {
		method, arg, _ := strings.Cut(call, " ")
		results[i] = cl.call(method, arg, timeout)
	}
	var errs []error
	for i, result := range results {
		if text, err := result.Wait(ctx); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", calls[i], err))
		} else {
			fmt.Println(text)
		}
	}
	return errors.Join(errs...)
}
