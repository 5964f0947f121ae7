//go:build linux

package sandbox

import (
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/ring"
)

// A kernel that is short of memory takes no requests, and returns without waiting
// or running its deferred work. A filter cannot be lifted, so this one refuses
// only a certain number of requests, and one more ends the shortage.
func TestRingThatCannotSubmitSleepsAndStillReceives(t *testing.T) {
	const refused = 4
	for name, c := range map[string]struct {
		errno        unix.Errno
		queue, sends int
	}{
		"EAGAIN":    {unix.EAGAIN, 2 * refused, refused},
		"EBUSY":     {unix.EBUSY, 2 * refused, refused},
		"FullQueue": {unix.EAGAIN, refused, refused + 1},
	} {
		t.Run(name, func(t *testing.T) {
			inChild(t, func() {
				backends.Require(t, reactor.IOURing)
				checkLeaks(t)
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				sel, fars := ringWithSockets(t, ring.Options{SubmissionQueue: c.queue}, refused+1)
				sel.Receive(0)
				_, err := sel.Select(0)
				require.NoError(t, err)

				refuseSubmissions(t, refused, c.errno)
				send := func(slot int) { sel.Send(selector.Slot(slot), [][]byte{[]byte("out")}) }
				for slot := range c.sends {
					send(slot)
				}
				turns := 0
				for start := time.Now(); time.Since(start) < 10*time.Millisecond; turns++ {
					_, err := sel.Select(selector.Forever)
					require.ErrorIs(t, err, selector.ErrInterrupted, "or the loop would count a fruitless wait")
				}
				require.Less(t, turns, 50, "the selector spins")

				_, err = unix.Write(fars[0], []byte("in"))
				require.NoError(t, err)
				require.Equal(t, "in", string(await(t, sel).Data))

				if c.sends < c.queue { // Arming the receive again is that one more.
					for range c.sends {
						require.Equal(t, len("out"), await(t, sel).N)
					}
				}
				require.NoError(t, sel.Close())
			})
		})
	}
}

// ringWithSockets attaches one end of each of n socket pairs, and returns the others.
func ringWithSockets(t *testing.T, o ring.Options, n int) (sel selector.Selector, fars []int) {
	t.Helper()
	sys, err := system.New()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, sys.Release()) })
	sel, err = ring.New(o, sys.WakeFD())
	require.NoError(t, err)
	for slot := range n {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, errors.Join(unix.Close(pair[0]), unix.Close(pair[1]))) })
		require.NoError(t, sel.Attach(selector.Slot(slot), pair[0], selector.Unix))
		fars = append(fars, pair[1])
	}
	return sel, fars
}

func await(t *testing.T, sel selector.Selector) *selector.Completion {
	t.Helper()
	for start := time.Now(); time.Since(start) < testkit.WaitLimit; {
		if c := sel.Next(); c != nil {
			return c
		}
		if _, err := sel.Select(testkit.WaitLimit); !errors.Is(err, selector.ErrInterrupted) {
			require.NoError(t, err)
		}
	}
	require.FailNow(t, "nothing completed")
	return nil
}
