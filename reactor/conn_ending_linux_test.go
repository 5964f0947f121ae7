package reactor_test

import (
	"errors"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
)

// C14
func TestLingerNeverHoldsTheLoopAndZeroResets(t *testing.T) {
	lingering := func(seconds int32) reactor.ConnConfig {
		return reactor.ConnConfig{Control: func(network, addr string, c syscall.RawConn) error {
			return errors.Join(conntest.SocketBuffers(200<<10)(network, addr, c), c.Control(func(fd uintptr) {
				assert.NoError(t, syscall.SetsockoptLinger(int(fd), syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1, Linger: seconds}))
			}))
		}}
	}
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		for _, pair := range []func(conntest.Script, reactor.ConnConfig) (*conntest.End, *conntest.Peer){r.Pair, r.DialledPair} {
			answer := conntest.Noise(0, 300<<10)
			end, peer := pair(conntest.Script{}, lingering(3600))
			end.Do(func(c *reactor.Conn) {
				linger, err := unix.GetsockoptLinger(hook.Descriptor(c), unix.SOL_SOCKET, unix.SO_LINGER)
				assert.NoError(t, err)
				assert.Zero(t, linger.Onoff, "a signal could cut the wait short, and hide it")
			})
			end.Write(answer)
			peer.CloseWrite()
			require.NoError(t, end.Err())
			peer.ExpectBytes(answer)
			peer.ExpectEOF()

			end, peer = pair(conntest.Script{}, lingering(0))
			end.Close()
			peer.ExpectReset()
		}
	})
}

// C5, C10
func TestFailedWriteResetsAPeerThatIsStillThere(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		// As the mapping of a file is, once the file has been truncated.
		unreadable, err := syscall.Mmap(-1, 0, 4096, syscall.PROT_NONE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
		require.NoError(t, err)
		defer func() { assert.NoError(t, syscall.Munmap(unreadable)) }()
		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		end.Do(func(c *reactor.Conn) { assert.NoError(t, c.WriteShared(unreadable)) })
		require.ErrorIs(t, end.Err(), syscall.EFAULT)
		peer.ExpectReset()
	})
}
