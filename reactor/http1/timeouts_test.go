package http1_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/reactor/http1"
)

// endsAfter checks that the connection lasts until just before d from now, and no longer than just after.
func (b *bench) endsAfter(d time.Duration, ended func() bool) {
	b.t.Helper()
	b.Advance(d - d/100)
	require.False(b.t, ended(), "it ended early")
	b.Advance(d / 50)
	require.True(b.t, ended(), "it has not ended")
}

func TestEachTimeoutHoldsAtItsEdge(t *testing.T) {
	own := http1.Config{HeaderTimeout: 3 * time.Second, IdleTimeout: time.Hour, StallTimeout: 7 * time.Second}
	none := http1.Config{HeaderTimeout: -1, IdleTimeout: -1, StallTimeout: -1}
	for name, c := range map[string]struct {
		input          string
		byDefault, own time.Duration
		status         int // Zero for a silent close.
	}{
		"no first byte":       {"", 10 * time.Second, own.HeaderTimeout, 0},
		"half a head":         {"GET /", 10 * time.Second, own.HeaderTimeout, 408},
		"half a second head":  {ask("GET /hello") + "G", 10 * time.Second, own.HeaderTimeout, 408},
		"no next request":     {ask("GET /hello"), 2 * time.Minute, own.IdleTimeout, 0},
		"a CRLF after a body": {post("/hello", "a") + "\r\n", 2 * time.Minute, own.IdleTimeout, 0},
		"half a body":         {ask("PUT /mirror", sized(2)) + "a", time.Minute, own.StallTimeout, 408},
		"no body after a 100": {ask("PUT /mirror", sized(2), expect100), time.Minute, own.StallTimeout, 408},
		"half a trailer":      {ask("PUT /upload", inChunks) + "0\r\nA", time.Minute, own.StallTimeout, 408},
	} {
		for d, cfg := range map[time.Duration]http1.Config{c.byDefault: {}, c.own: own} {
			t.Run(name+", "+d.String(), func(t *testing.T) {
				b := newBench(t, cfg)
				b.Send(c.input)
				b.output()
				b.endsAfter(d, b.EOF)
				if c.status == 0 {
					b.getsLast("")
				} else {
					b.isRefused(c.status)
				}
			})
		}
		t.Run(name+", lifted", func(t *testing.T) {
			b := newBench(t, none)
			b.Send(c.input)
			b.output()
			b.Advance(24 * time.Hour)
			b.gets("")
		})
	}
}

func TestHeaderThatTricklesIsTimedOutFromItsFirstByte(t *testing.T) {
	b := holding(t, "GET")
	b.Advance(9 * time.Second)
	b.Send(ask(" /hello"))
	b.Advance(time.Minute)
	b.gets(greeting)
	for range 9 {
		b.Send("G")
		b.Advance(time.Second)
	}
	b.endsAfter(time.Second, b.EOF)
	b.isRefused(408)
}

func TestClientThatTakesNothingIsTimedOut(t *testing.T) {
	for name, request := range map[string]string{"kept": ask("GET /held"), "closing": ask("GET /held", closing)} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, http1.Config{IdleTimeout: time.Second})
			b.Send(request)
			b.Stall()
			require.NoError(t, b.w.Send(200, make([]byte, 1<<20)))
			b.Advance(59 * time.Second)
			require.False(t, b.Closed())
			b.Advance(5 * time.Second) // The peer's progress is only sampled.
			assert.ErrorIs(t, b.Err(), os.ErrDeadlineExceeded)
		})
	}
}

func TestLastResponseOutlastsTheLingeringOfAClientThatPauses(t *testing.T) {
	b, body := holding(t, ask("GET /held", closing)), strings.Repeat("a", 300<<10)
	b.Stall()
	require.NoError(t, b.w.Send(200, []byte(body)))
	b.Advance(50 * time.Second)
	b.Resume()
	assert.True(t, strings.HasSuffix(b.Received(), body), "the response was cut")
	assert.True(t, b.EOF())
}

func TestLingeringEnds(t *testing.T) {
	refused := func(t *testing.T) *bench {
		b := holding(t, ask("PUT /mirror", sized(1<<30)))
		b.isRefused(413)
		return b
	}
	t.Run("when the client has finished", func(t *testing.T) {
		b := refused(t)
		b.Send(ask("GET /hello"))
		b.CloseWrite()
		b.getsLast("")
		assert.NoError(t, b.Err())
	})
	t.Run("when the client is quiet", func(t *testing.T) {
		b := refused(t)
		b.Advance(4 * time.Second)
		require.False(t, b.Closed())
		b.Advance(3 * time.Second)
		assert.True(t, b.Closed())
	})
	t.Run("though the client goes on", func(t *testing.T) {
		b, lasted := refused(t), 0
		for ; !b.Closed() && lasted < 100; lasted++ {
			b.Send("more")
			b.Advance(time.Second)
		}
		assert.GreaterOrEqual(t, lasted, 30)
		assert.LessOrEqual(t, lasted, 41)
	})
}

func TestShutdownWaitsOnlyBrieflyForANewConnectionsRequest(t *testing.T) {
	b := newBench(t, http1.Config{})
	b.Advance(5 * time.Second)
	shutDown(b)
	b.endsAfter(500*time.Millisecond, b.EOF)
}
