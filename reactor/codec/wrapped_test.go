package codec_test

import (
	"bytes"
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

// batching asks inner for as many frames as it gives, in one OnData.
func batching(inner reactor.Handler) reactor.HandlerFunc {
	return func(c *reactor.Conn, in []byte) (used int) {
		for n := 1; n > 0 && used < len(in); used += n {
			n = inner.OnData(c, in[used:])
		}
		return used
	}
}

// logLines logs each line, and calls act at the one that says so.
func logLines(lines *looptest.Log[string], act func(*reactor.Conn)) reactor.Handler {
	return codec.Lines(64).Handler(func(c *reactor.Conn, line []byte) {
		if lines.Add(string(line)); string(line) == "act" {
			act(c)
		}
	}, nil)
}

// C1
func TestNextHandlerGetsAllThatAWrappedCodecLeft(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		h := batching(logLines(new(looptest.Log[string]), func(c *reactor.Conn) { c.SetHandler(conntest.Echo) }))
		for _, rest := range []string{"no line", "a line\nand a half"} {
			peer := conntest.Dial(t, r.Serve(h, reactor.ListenConfig{}).Addr())
			peer.Send("act\n" + rest)
			peer.Expect(rest)
		}
	})
}

// C26
func TestClearTextBehindStartTLSGoesPastAWrappedCodecToTheHandshake(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		var lines looptest.Log[string]
		h := batching(logLines(&lines, func(c *reactor.Conn) { c.StartTLS(new(tls.Config), nil) }))
		end, peer := r.Pair(conntest.Script{Data: h}, reactor.ConnConfig{})
		peer.Send("act\nsent in clear\n")
		peer.CloseWrite()
		require.ErrorIs(t, end.Err(), reactor.ErrHandshake)
		require.Equal(t, []string{"act"}, lines.Take())
	})
}

// C2
func TestWrappedCodecStopsAtAClose(t *testing.T) {
	for name, act := range map[string]func(*reactor.Conn){
		"Close":          func(c *reactor.Conn) { _ = c.Close() },
		"CloseWithError": func(c *reactor.Conn) { _ = c.CloseWithError(assert.AnError) },
		"Abort":          func(c *reactor.Conn) { c.Abort(nil) },
	} {
		var lines looptest.Log[string]
		reactortest.New(t, reactor.Config{}).Accept(batching(logLines(&lines, act)), reactor.ConnConfig{}).Send("act\nlate\n")
		assert.Equal(t, []string{"act"}, lines.Take(), name)
	}
}

// C11
func TestWrappedCodecWaitsOutAPause(t *testing.T) {
	var lines looptest.Log[string]
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(batching(logLines(&lines, (*reactor.Conn).PauseRead)), reactor.ConnConfig{})
	peer.Send("act\nlater\n")
	assert.Equal(t, []string{"act"}, lines.Take())
	peer.Conn().ResumeRead()
	sim.Settle()
	assert.Equal(t, []string{"later"}, lines.Take())
}

func TestRateLimiterThatPausesFirstGetsAFrameEachTime(t *testing.T) {
	var lines looptest.Log[string]
	inner, sim := logLines(&lines, nil), reactortest.New(t, reactor.Config{})
	peer := sim.Accept(reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		c.PauseRead()
		return inner.OnData(c, in)
	}), reactor.ConnConfig{})
	peer.Send("a\nb\nc\n")
	for _, want := range []string{"a", "b", "c"} {
		assert.Equal(t, []string{want}, lines.Take())
		peer.Conn().ResumeRead()
		sim.Settle()
	}
}

// C9
func TestBackedUpOutputStrandsNoFrameInAWrappersOwnBuffer(t *testing.T) {
	var lines looptest.Log[string]
	inner := batching(logLines(&lines, func(c *reactor.Conn) { _, _ = c.Write(make([]byte, 1<<20)) }))
	peer := reactortest.New(t, reactor.Config{}).Accept(reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		inner.OnData(c, bytes.ToLower(in))
		return len(in)
	}), reactor.ConnConfig{})
	peer.Stall()
	peer.Send("ACT\nLATER\n")
	assert.Equal(t, []string{"act", "later"}, lines.Take())
}

func TestCodecTakesFramesThatItIsGivenOutsideOnData(t *testing.T) {
	var lines looptest.Log[string]
	h := logLines(&lines, nil)
	peer := reactortest.New(t, reactor.Config{}).Accept(h, reactor.ConnConfig{})
	peer.Send("received\n")
	peer.Conn().PauseRead()
	h.OnData(peer.Conn(), []byte("replayed\n"))
	assert.Equal(t, []string{"received", "replayed"}, lines.Take())
}
