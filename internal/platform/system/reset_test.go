//go:build linux && (amd64 || arm64)

package system

import (
	"errors"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/testkit"
)

// narrowSocket returns a TCP socket that takes little output, and its peer.
func narrowSocket(t *testing.T) (fd int, peer *net.TCPConn) {
	ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer func() { _ = ln.Close() }()
	fd, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = unix.Close(fd) })
	require.NoError(t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 4096))
	require.NoError(t, unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: ln.Addr().(*net.TCPAddr).Port}))
	require.NoError(t, unix.SetNonblock(fd, true))
	peer, err = ln.AcceptTCP()
	require.NoError(t, err)
	t.Cleanup(func() { _ = peer.Close() })
	return fd, peer
}

// spliceUntilFailure splices bulk input to a socket, and returns the socket's first error.
func spliceUntilFailure(t *testing.T, to int) (failure error) {
	p, err := new(System).NewPipe()
	require.NoError(t, err)
	defer func() { assert.NoError(t, p.Close()) }()
	from, sender := narrowSocket(t)
	testkit.Eventually(t, "the socket fails", func() bool {
		_, err := sender.Write(make([]byte, 60_000))
		require.NoError(t, err)
		failure = p.Splice(to, from, selector.MaxSplice).WriteErr
		return failure != nil
	})
	return failure
}

func sendFileUntilFailure(t *testing.T, to int) (failure error) {
	file, err := unix.MemfdCreate("sparse", unix.MFD_CLOEXEC)
	require.NoError(t, err)
	defer func() { _ = unix.Close(file) }()
	require.NoError(t, unix.Ftruncate(file, 1<<20))
	testkit.Eventually(t, "the socket fails", func() bool {
		_, failure = new(System).SendFile(to, file, 0, 1<<20)
		return failure != nil && !errors.Is(failure, unix.EAGAIN)
	})
	return failure
}

// resetUnnoticed ends peer so that fd hears of it only in answer to its next bytes.
func resetUnnoticed(t *testing.T, fd int, peer *net.TCPConn) {
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET}}
	require.NoError(t, unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll))
	require.NoError(t, errors.Join(peer.SetLinger(0), peer.Close()))
	require.NoError(t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DETACH_FILTER, 0))
}

func TestFailureInTheMiddleOfACallTellsWhetherThePeerHadFinished(t *testing.T) {
	for name, untilFailure := range map[string]func(*testing.T, int) error{"splice": spliceUntilFailure, "sendfile": sendFileUntilFailure} {
		t.Run(name, func(t *testing.T) {
			to, peer := narrowSocket(t)
			resetUnnoticed(t, to, peer)
			assert.ErrorIs(t, untilFailure(t, to), unix.ECONNRESET)

			to, peer = narrowSocket(t)
			require.NoError(t, peer.Close())
			testkit.Eventually(t, "FIN arrives", func() bool { return hangups(to) != 0 })
			assert.ErrorIs(t, untilFailure(t, to), unix.EPIPE)
		})
	}
}
