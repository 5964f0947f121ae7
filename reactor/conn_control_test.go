package reactor_test

import (
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

func settingLinger(l unix.Linger) func(fd uintptr) error {
	return func(fd uintptr) error { return unix.SetsockoptLinger(int(fd), unix.SOL_SOCKET, unix.SO_LINGER, &l) }
}

func turningOffNoDelay(fd uintptr) error {
	return unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NODELAY, 0)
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
		require.NoError(t, looptest.Outcome(t, r.Rebuild(reactor.Epoll)))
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

// C14, C34
func TestLingerFromConnControlNeverMakesTheLoopWait(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		end.Do(func(c *reactor.Conn) {
			assert.NoError(t, c.Control(settingLinger(unix.Linger{Onoff: 1})))
			assert.NoError(t, c.Control(settingLinger(unix.Linger{Onoff: 1, Linger: 60})))
			assert.NoError(t, c.Control(func(fd uintptr) error {
				linger, err := unix.GetsockoptLinger(int(fd), unix.SOL_SOCKET, unix.SO_LINGER)
				assert.Zero(t, linger.Onoff)
				return err
			}))
			c.Close()
		})
		peer.ExpectEOF()
	})
}

// C14, C34
func TestLingerOfZeroFromConnControlMakesCloseAReset(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{}, withPrefaces(passAfter(func(c *reactor.Conn) {
			assert.NoError(t, c.Control(settingLinger(unix.Linger{Onoff: 1})))
		})))
		end.Close()
		require.ErrorIs(t, peer.Drain(), syscall.ECONNRESET)
		require.NoError(t, end.Err())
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

// C34
func TestSimulatedDescriptorIsNoneOfTheProcess(t *testing.T) {
	_, end, peer := simPair(t, conntest.Script{}, reactor.ConnConfig{})
	require.ErrorIs(t, end.Conn.Control(func(fd uintptr) error {
		_, err := unix.FcntlInt(fd, unix.F_GETFD, 0)
		return err
	}), syscall.EBADF)
	peer.Reset()
	require.ErrorIs(t, end.Conn.Control(nil), net.ErrClosed)
}
