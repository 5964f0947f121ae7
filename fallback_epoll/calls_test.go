//go:build linux && (amd64 || arm64)

package epoll_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	epoll "github.com/ringloop/ringloop/fallback_epoll"
	"github.com/ringloop/ringloop/internal/selector"
)

// bench is a selector, and sockets that are closed with it.
type bench struct {
	selector.Selector
	t *testing.T
}

func newBench(t *testing.T) bench {
	b := bench{t: t}
	var err error
	b.Selector, err = epoll.New(epoll.Options{}, b.own(unix.Eventfd(0, unix.EFD_CLOEXEC)))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, b.Close()) })
	return b
}

func (b bench) own(fd int, err error) int {
	require.NoError(b.t, err)
	b.t.Cleanup(func() { assert.NoError(b.t, unix.Close(fd)) })
	return fd
}

func (b bench) pair() (near, far int) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	return b.own(fds[0], err), b.own(fds[1], err)
}

func (b bench) write(fd, size int) {
	n, err := unix.Write(fd, make([]byte, size))
	require.NoError(b.t, err)
	require.Equal(b.t, size, n)
}

// turn returns the number of completions in a batch.
func (b bench) turn() (completions int) {
	_, err := b.Select(0)
	require.NoError(b.t, err)
	for b.Next() != nil {
		completions++
	}
	return completions
}

func (b bench) callsOf(fn func()) int {
	before := b.Counters().Calls
	fn()
	return int(b.Counters().Calls - before)
}

// L16
func TestForgottenSocketThatADuplicateKeepsOpenDoesNotReachTheSlotsNextOwner(t *testing.T) {
	b := newBench(t)
	duplicate, far := b.pair()
	fd, err := unix.FcntlInt(uintptr(duplicate), unix.F_DUPFD_CLOEXEC, 0)
	require.NoError(t, err)
	require.NoError(t, b.Attach(0, fd, selector.Unix))
	assert.Zero(t, b.callsOf(func() { b.Selector.(selector.Forgetter).Forget(0) }))
	require.NoError(t, unix.Close(fd))

	heir, heirsPeer := b.pair()
	require.NoError(t, b.Attach(0, heir, selector.Unix))
	b.Poll(0, selector.Readable)
	b.write(far, 1)
	assert.Zero(t, b.turn())
	b.write(heirsPeer, 1)
	assert.Equal(t, 1, b.turn())
}

func TestPollingAgainForTheSameMakesNoCall(t *testing.T) {
	for _, kind := range []selector.Kind{selector.Listener, selector.Polled} {
		b := newBench(t)
		near, far := b.pair()
		require.NoError(t, b.Attach(0, near, kind))
		b.write(far, 1)
		b.Poll(0, selector.Readable)
		for range 3 {
			require.Equal(t, 1, b.turn())
			assert.Zero(t, b.callsOf(func() { b.Poll(0, selector.Readable) }))
		}
	}
}

func TestReadinessThatNobodyPollsForLetsTheSelectorSleep(t *testing.T) {
	b := newBench(t)
	near, far := b.pair()
	require.NoError(t, b.Attach(0, near, selector.Listener))
	b.write(far, 1)
	b.Poll(0, selector.Readable)
	require.Equal(t, 1, b.turn())

	assert.Less(t, b.callsOf(func() { _, _ = b.Select(5 * time.Millisecond) }), 10)
	b.Poll(0, selector.Readable)
	assert.Equal(t, 1, b.turn())
}

func TestInputThatIsThereAtAttachNeedsNoSelect(t *testing.T) {
	b := newBench(t)
	near, far := b.pair()
	b.write(far, 1)
	require.NoError(t, b.Attach(0, near, selector.TCP))
	b.Receive(0)
	require.NotNil(t, b.Next())
	require.Nil(t, b.Next())
}
