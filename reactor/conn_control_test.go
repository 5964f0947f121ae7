package reactor_test

import (
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

func turningOffNoDelay(fd uintptr) error {
	return conntest.Option{Level: syscall.IPPROTO_TCP, Name: syscall.TCP_NODELAY}.Set(fd)
}

// C34
func TestConnControlSetsAnOptionOfOneConnection(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		h := conntest.Record(t, conntest.Script{Data: conntest.Echo})
		peers := dialMany(t, r.Serve(h, reactor.ListenConfig{}).Addr(), 2)
		changed, other := h.Next(), h.Next()
		changed.Do(func(c *reactor.Conn) {
			assert.NoError(t, c.Control(turningOffNoDelay))
			assert.Equal(t, errTestCause, c.Control(func(uintptr) error { return errTestCause }))
		})
		require.NoError(t, looptest.Outcome(t, r.RebuildToward(reactor.Epoll)))
		require.Zero(t, conntest.TuningOf(t, changed.Conn).NoDelay)
		require.Equal(t, conntest.DefaultTuning, conntest.TuningOf(t, other.Conn))
		for _, peer := range peers {
			peer.Echo("still served")
		}
	})
}

// C31, C34
func TestConnControlWorksFromAPrefaceUntilTheSocketIsClosed(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		var results looptest.Log[error]
		try := func(c *reactor.Conn) { results.Add(c.Control(turningOffNoDelay)) }
		end, _ := r.Pair(conntest.Script{Close: func(c *reactor.Conn, _ error) { try(c) }}, withPrefaces(passAfter(try)))
		end.Do(func(c *reactor.Conn) {
			c.Close()
			try(c)
			c.Abort(nil)
			try(c)
		})
		require.ErrorIs(t, end.Err(), reactor.ErrAborted)
		end.Do(try)
		looptest.Reported(t, &results, nil, nil, net.ErrClosed, net.ErrClosed, net.ErrClosed)
	})
}

// C4, C34
func TestPanicInConnControlEndsTheConnection(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{Data: func(c *reactor.Conn, _ []byte) int {
			_ = c.Control(func(uintptr) error { panic("control") })
			return 0
		}}, reactor.ConnConfig{})
		peer.Send("x")
		require.ErrorIs(t, end.Err(), tasks.ErrPanic)
		looptest.Reported(t, &r.Reports, tasks.ErrPanic)
	})
}
