package reactor_test

import (
	"errors"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
)

func TestAdoptUndoesBlockingMode(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		nc, _ := netPair(t, "tcp", nil)
		raw, err := nc.(syscall.Conn).SyscallConn()
		require.NoError(t, err)
		require.NoError(t, raw.Control(func(fd uintptr) { assert.NoError(t, syscall.SetNonblock(int(fd), false)) }))
		h := conntest.Record(t, conntest.Script{})
		adopt(t, r, nc, h, reactor.AdoptConfig{})
		h.Next().Do(func(c *reactor.Conn) {
			assert.NoError(t, c.Control(func(fd uintptr) error {
				flags, err := unix.FcntlInt(fd, unix.F_GETFL, 0)
				assert.NotZero(t, flags&unix.O_NONBLOCK)
				return err
			}))
		})
	})
}

// adoptThenMakeBlocking clears O_NONBLOCK through a File that was taken before Adopt.
func adoptThenMakeBlocking(t *testing.T, r *conntest.Rig) (*conntest.End, *conntest.Peer) {
	accepted, peer := netPair(t, "tcp", nil)
	kept, err := accepted.(*net.TCPConn).File()
	require.NoError(t, err)
	h := conntest.Record(t, conntest.Script{})
	adopt(t, r, accepted, h, reactor.AdoptConfig{})
	require.NoError(t, errors.Join(unix.SetNonblock(int(kept.Fd()), false), kept.Close()))
	return h.Next(), peer
}

// C7, C32
func TestSendFileDoesNotWaitForAnAdoptedSocketThatWasMadeBlocking(t *testing.T) {
	content := conntest.Noise(0, 8<<20)
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := adoptThenMakeBlocking(t, r)
		f := fileOf(t, content)
		end.Do(func(c *reactor.Conn) { c.SendFile(f, 0, int64(len(content))) })
		for range 100 { // Enough turns to fill the socket.
			end.Do(func(*reactor.Conn) {})
		}
		peer.ExpectBytes(content)
	})
}
