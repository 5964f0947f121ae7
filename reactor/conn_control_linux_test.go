package reactor_test

import (
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
)

func settingLinger(l unix.Linger) func(fd uintptr) error {
	return func(fd uintptr) error { return unix.SetsockoptLinger(int(fd), unix.SOL_SOCKET, unix.SO_LINGER, &l) }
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
		peer.ExpectReset()
		require.NoError(t, end.Err())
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
