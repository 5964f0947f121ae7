package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

func wire(id uint64, name, body string) string {
	bytes, _ := format.Append(nil, message{id, name, body}.frame())
	return string(bytes)
}

// gated returns a handler whose slow method, "wait", returns what the test sends it.
func gated() (reactor.Handler, chan<- string) {
	results := make(chan string, 1)
	wait := func(context.Context, string) (string, error) { return <-results, nil }
	return service{"echo": methods["echo"], "wait": {run: wait, slow: true}}.handler(), results
}

func TestServerAnswersEachKindOfCall(t *testing.T) {
	peer := reactortest.New(t, reactor.Config{}).Accept(methods.handler(), reactor.ConnConfig{})
	peer.Trickle("\x00\x00\x00\x0f" + "\x00\x00\x00\x00\x00\x00\x00\x07" + "\x04echo" + "hi")
	peer.Expect("\x00\x00\x00\x0d" + "\x00\x00\x00\x00\x00\x00\x00\x07" + "\x02ok" + "hi")
	peer.Send(wire(1, "fly", "") + wire(2, "sleep", "1ms"))
	peer.Expect(wire(1, failed, `unknown method "fly"`) + wire(2, succeeded, "slept 1ms"))
	peer.Send(wire(3, "sleep", "1h"))
	peer.Expect(wire(3, failed, `want a duration from 0s to 10s, not "1h"`))
}

// C13, C18, C23
func TestSlowCallHoldsUpNoOtherAndIsAnsweredBeforeTheEnd(t *testing.T) {
	for name, end := range map[string]func(*reactortest.Sim, *reactortest.Peer){
		"half-close": func(_ *reactortest.Sim, peer *reactortest.Peer) { peer.CloseWrite() },
		"shutdown":   func(sim *reactortest.Sim, _ *reactortest.Peer) { sim.Shutdown(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			sim := reactortest.New(t, reactor.Config{})
			handler, results := gated()
			peer := sim.Accept(handler, reactor.ConnConfig{})
			peer.Send(wire(1, "wait", "") + wire(2, "echo", "quick"))
			peer.Expect(wire(2, succeeded, "quick"))
			end(sim, peer)
			assert.False(t, peer.EOF())
			results <- "slow"
			peer.Expect(wire(1, succeeded, "slow"))
			assert.True(t, peer.EOF())
		})
	}
}

// C23
func TestResetEndsTheCallsUnderWay(t *testing.T) {
	ended := make(chan error, 1)
	watched := func(ctx context.Context, arg string) (string, error) {
		result, err := sleep(ctx, arg)
		ended <- err
		return result, err
	}
	peer := reactortest.New(t, reactor.Config{}).Accept(service{"sleep": {run: watched, slow: true}}.handler(), reactor.ConnConfig{})
	peer.Send(wire(1, "sleep", "10s"))
	peer.Reset()
	assert.ErrorContains(t, testkit.Receive(t, ended), "reset")
}

func TestOversizedResultBecomesAnError(t *testing.T) {
	handler, results := gated()
	peer := reactortest.New(t, reactor.Config{}).Accept(handler, reactor.ConnConfig{})
	results <- strings.Repeat("x", maxFrame)
	peer.Send(wire(1, "wait", ""))
	peer.Expect(wire(1, failed, "codec: frame too large: 1048587 bytes, and the maximum is 1048576"))
}

func TestBadFrameEndsItsConnectionAlone(t *testing.T) {
	sim, handler := reactortest.New(t, reactor.Config{}), methods.handler()
	good := sim.Accept(handler, reactor.ConnConfig{})
	for stream, want := range map[string]error{
		"\x00\x10\x00\x01":             codec.ErrTooLarge,
		"\xff\xff\xff\xff":             codec.ErrNegativeLength,
		"\x00\x00\x00\x03abc":          errMalformed,
		"\x00\x00\x00\x0912345678\x01": errMalformed,
	} {
		bad := sim.Accept(handler, reactor.ConnConfig{})
		bad.Send(stream)
		assert.True(t, bad.EOF())
		bad.CloseWrite()
		assert.ErrorIs(t, bad.Err(), want)
		good.Send(wire(1, "echo", "fine"))
		good.Expect(wire(1, succeeded, "fine"))
	}
}
