package reactor_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/tasks"
)

var readIdleMinute = reactor.Timeouts{ReadIdle: time.Minute}

// pingTwice writes its count, and gives up at the third call.
func pingTwice(c *reactor.Conn, times int) (keep bool) {
	if times <= 2 {
		fmt.Fprint(c, times)
	}
	return times <= 2
}

func askingOnIdle(fn func(*reactor.Conn, int) bool) conntest.Script {
	return conntest.Script{Open: func(c *reactor.Conn) { c.OnIdle(fn) }}
}

// C17
func TestOnIdleKeepsAConnectionUntilItSaysNo(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		for _, timeouts := range []reactor.Timeouts{{ReadIdle: 10 * time.Millisecond}, {Idle: 10 * time.Millisecond}} {
			end, peer := r.Pair(askingOnIdle(pingTwice), withTimeouts(timeouts))
			peer.Expect("12")
			require.ErrorIs(t, end.Err(), os.ErrDeadlineExceeded)
		}
	})
}

// C17
func TestOnIdleCountsItsCallsSinceInputArrived(t *testing.T) {
	for _, timeouts := range []reactor.Timeouts{readIdleMinute, {Idle: time.Minute}, {ReadIdle: time.Minute, Idle: 70 * time.Second}} {
		sim, _, peer := simPair(t, askingOnIdle(pingTwice), withTimeouts(timeouts))
		expectPing := func(want string) {
			sim.Advance(time.Minute - 1)
			require.Empty(t, peer.Received())
			require.False(t, peer.Closed())
			sim.Advance(1)
			require.Equal(t, want, peer.Received())
		}
		expectPing("1")
		expectPing("2")
		peer.Send("pong")
		expectPing("1")
		expectPing("2")
		expectPing("")
		require.ErrorIs(t, peer.Err(), os.ErrDeadlineExceeded)
	}
}

// C17
func TestOnIdleGoesOnCountingIfItShortensTheTimeout(t *testing.T) {
	sim, _, peer := simPair(t, askingOnIdle(func(c *reactor.Conn, times int) bool {
		c.SetTimeouts(reactor.Timeouts{ReadIdle: time.Second})
		return pingTwice(c, times)
	}), withTimeouts(readIdleMinute))
	sim.Advance(time.Minute + 2*time.Second)
	require.Equal(t, "12", peer.Received())
	require.ErrorContains(t, peer.Err(), "nothing received for 1s")
}

// C4, C17
func TestHowAConnectionEndsAfterOnIdle(t *testing.T) {
	for name, test := range map[string]struct {
		do   func(*reactor.Conn)
		want error
	}{
		"Close":          {func(c *reactor.Conn) { c.Close() }, nil},
		"CloseWithError": {func(c *reactor.Conn) { _ = c.CloseWithError(errTestCause) }, errTestCause},
		"Abort":          {func(c *reactor.Conn) { c.Abort(errTestCause) }, errTestCause},
		"panic":          {func(*reactor.Conn) { panic("idle") }, tasks.ErrPanic},
		"PauseRead":      {(*reactor.Conn).PauseRead, os.ErrDeadlineExceeded},
		"SetTimeouts":    {func(c *reactor.Conn) { c.SetTimeouts(reactor.Timeouts{}) }, os.ErrDeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			var reports looptest.Log[error]
			sim, calls := reactortest.New(t, reactor.Config{OnError: reports.Add}), 0
			peer := sim.Accept(conntest.Echo, withTimeouts(readIdleMinute))
			peer.Conn().OnIdle(func(c *reactor.Conn, _ int) bool {
				calls++
				c.Write([]byte("bye"))
				test.do(c)
				return false
			})
			sim.Advance(time.Hour)
			require.ErrorIs(t, peer.Err(), test.want)
			require.Equal(t, 1, calls)
			require.Equal(t, name == "panic", reports.Len() == 1)
			require.Equal(t, name == "Close" || name == "CloseWithError", peer.Received() == "bye" && peer.EOF())
		})
	}
}

// C17
func TestOnIdleSurvivesSetHandlerAndNilRemovesIt(t *testing.T) {
	sim, end, peer := simPair(t, askingOnIdle(pingTwice), withTimeouts(readIdleMinute))
	end.Conn.SetHandler(conntest.Echo)
	sim.Advance(time.Minute)
	end.Conn.OnIdle(nil)
	sim.Advance(time.Minute)
	require.Equal(t, "1", peer.Received())
	require.ErrorIs(t, peer.Err(), os.ErrDeadlineExceeded)
}

// C17
func TestOnIdleIsNotAskedInAPauseOrAboutAWriteStall(t *testing.T) {
	sim, end, peer := simPair(t, askingOnIdle(func(*reactor.Conn, int) bool {
		t.Error("it was asked")
		return true
	}), withTimeouts(reactor.Timeouts{ReadIdle: time.Minute, WriteStall: time.Hour}))
	end.Conn.PauseRead()
	peer.Stall()
	end.Conn.Write(conntest.Noise(0, 1<<20))
	sim.Advance(2 * time.Hour)
	require.ErrorContains(t, peer.Err(), "peer took no output")
}

// C17
func TestOnIdleCannotPutOffAWriteStall(t *testing.T) {
	keep := askingOnIdle(func(c *reactor.Conn, _ int) bool {
		c.Write([]byte("ping"))
		return true
	})
	sim, end, peer := simPair(t, keep, withTimeouts(reactor.Timeouts{ReadIdle: time.Second, WriteStall: time.Minute}))
	peer.Stall()
	end.Conn.Write(conntest.Noise(0, 1<<20))
	sim.Advance(2 * time.Minute)
	require.ErrorContains(t, peer.Err(), "peer took no output")
}

// C17, C31
func TestOnIdleServesAPrefaceWithinHandshakeTimeout(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(conntest.Echo, withPrefaces(waitAfter(func(c *reactor.Conn) {
		c.SetTimeouts(reactor.Timeouts{ReadIdle: 4 * time.Second})
		c.OnIdle(pingTwice)
	})))
	sim.Advance(10 * time.Second)
	require.Equal(t, "12", peer.Received())
	require.ErrorContains(t, peer.Err(), "not done after 10s")
}

// C17
func TestOnIdleGoesOnCountingAfterAPause(t *testing.T) {
	sim, end, peer := simPair(t, askingOnIdle(pingTwice), withTimeouts(readIdleMinute))
	sim.Advance(time.Minute)
	end.Conn.PauseRead()
	end.Conn.ResumeRead()
	sim.Advance(time.Minute)
	require.Equal(t, "12", peer.Received())
}
