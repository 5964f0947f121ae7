//go:build linux && (amd64 || arm64)

package epoll_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	epoll "github.com/ringloop/ringloop/fallback_epoll"
	"github.com/ringloop/ringloop/internal/selector"
)

// C37
func TestFloodOnManySocketsIsSpreadOverBatches(t *testing.T) {
	const sockets, each = 64, 64 << 10
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	require.NoError(t, err)
	s, err := epoll.New(epoll.Options{}, wake)
	require.NoError(t, err)
	fds := []int{wake}
	defer func() {
		assert.NoError(t, s.Close())
		for _, fd := range fds {
			assert.NoError(t, unix.Close(fd))
		}
	}()
	for slot := range selector.Slot(sockets) {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		require.NoError(t, err)
		fds = append(fds, pair[:]...)
		n, err := unix.Write(pair[1], make([]byte, each))
		require.NoError(t, err)
		require.Equal(t, each, n)
		require.NoError(t, s.Attach(slot, pair[0], selector.Unix))
		s.Receive(slot)
	}

	for left := sockets * each; left > 0; {
		events, err := s.Select(0)
		require.NoError(t, err)
		require.Positive(t, events, "with %d bytes unread", left)
		received := 0
		for c := s.Next(); c != nil; c = s.Next() {
			received += len(c.Data)
		}
		require.LessOrEqual(t, received, 1<<20+256<<10)
		left -= received
	}
}
