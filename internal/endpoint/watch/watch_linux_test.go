// These tests are of rule C27.

package watch_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// rig is a loop, and the two ends of a pair of blocking sockets.
type rig struct {
	*conntest.Rig
	t         *testing.T
	near, far *os.File
	calls     looptest.Log[reactor.Events]
}

func each(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		require.NoError(t, err)
		near, far := os.NewFile(uintptr(pair[0]), "near"), os.NewFile(uintptr(pair[1]), "far")
		defer func() {
			testkit.Receive(t, r.Shutdown(0, 0).Done()) // First, or the watches would see a hang-up.
			_, _ = near.Close(), far.Close()
		}()
		test(t, &rig{Rig: r, t: t, near: near, far: far})
	})
}

// watch logs each call, after passing it on to fn.
func (r *rig) watch(f syscall.Conn, ev reactor.Events, fn func(*reactor.Watch)) (w *reactor.Watch) {
	looptest.Run(r.t, r.Next(), func() {
		var err error
		w, err = r.Next().Watch(f, ev, func(ready reactor.Events) {
			defer r.calls.Add(ready)
			fn(w)
		})
		assert.NoError(r.t, err)
	})
	return w
}

func (r *rig) send(s string) {
	_, err := r.far.WriteString(s)
	require.NoError(r.t, err)
}

func (r *rig) readByte(*reactor.Watch) {
	_, err := r.near.Read(make([]byte, 1))
	assert.NoError(r.t, err)
}

// expect waits for these calls, and checks that some more turns bring no other.
func (r *rig) expect(want ...reactor.Events) {
	r.t.Helper()
	got := r.calls.Await(r.t, len(want))
	for range 5 {
		looptest.Run(r.t, r.Next(), looptest.Nothing)
	}
	assert.Equal(r.t, want, append(got, r.calls.Take()...))
}

const readable, writable = reactor.Readable, reactor.Writable

func TestCallsGoOnWhileReadyAndAcrossRebuilds(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		own, _ := r.Backend()
		r.send("a")
		r.watch(r.near, readable, r.readByte)
		r.expect(readable)
		for _, b := range []reactor.Backend{reactor.Epoll, own} {
			rebuilt := r.Rebuild(b)
			r.send("bcd")
			r.expect(readable, readable, readable)
			looptest.Value(t, rebuilt)
		}
		flags, err := unix.FcntlInt(r.near.Fd(), unix.F_GETFL, 0)
		require.NoError(t, err)
		assert.Zero(t, flags&unix.O_NONBLOCK, "the blocking mode is the caller's")
	})
}

// A second call would block the loop in its read.
func TestReadinessUsedUpInTheSameTurnIsNotReported(t *testing.T) {
	each(t, func(_ *testing.T, r *rig) {
		r.watch(r.near, readable, r.readByte)
		r.watch(r.near, readable, r.readByte)
		r.expect()
		r.send("x")
		r.expect(readable)
	})
}

func TestSetEventsChangesAndPausesAWatch(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		w := r.watch(r.near, readable, func(w *reactor.Watch) { assert.NoError(t, w.SetEvents(0)) })
		set := func(ev reactor.Events) { looptest.Run(t, r.Next(), func() { assert.NoError(t, w.SetEvents(ev)) }) }
		r.expect()
		set(readable | writable)
		r.expect(writable)
		r.send("x")
		r.expect()
		set(readable | writable)
		r.expect(readable | writable)
	})
}

func TestHangUpIsReportedOnPipesAndSockets(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		for _, ev := range []reactor.Events{readable, writable} {
			watched, other, err := os.Pipe()
			require.NoError(t, err)
			if ev == writable {
				watched, other = other, watched
			}
			require.NoError(t, other.Close())
			r.watch(watched, ev, (*reactor.Watch).Stop)
			require.NoError(t, watched.Close())
			r.expect(ev | reactor.HangUp)
		}
		r.watch(r.near, readable, (*reactor.Watch).Stop)
		require.NoError(t, r.far.Close())
		r.expect(readable | reactor.HangUp)
	})
}

func TestWatchOutlivesTheCallersDescriptorUntilStop(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		looptest.Run(t, r.Next(), func() { // Stopped before it could start.
			w, err := r.Next().Watch(r.near, writable, r.calls.Add)
			assert.NoError(t, err)
			w.Stop()
		})
		r.watch(r.near, readable, func(w *reactor.Watch) {
			assert.NoError(t, w.SetEvents(writable))
			w.Stop()
			w.Stop()
		})
		require.NoError(t, r.near.Close())
		r.send("x")
		r.expect(readable)
		_, err := io.ReadAll(r.far)
		assert.ErrorIs(t, err, syscall.ECONNRESET, "the last descriptor was closed, with a byte unread")
	})
}

func TestPanicStopsTheWatch(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.watch(r.near, writable, func(*reactor.Watch) { panic("no") })
		r.expect(writable)
		looptest.Reported(t, &r.Reports, tasks.ErrPanic)
	})
}

func TestWatchServesThroughShutdownWithoutProlongingIt(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.watch(r.near, readable, r.readByte)
		end, peer := r.Pair(conntest.Script{Shutdown: func(*reactor.Conn) {}}, reactor.ConnConfig{})
		ended := r.Shutdown(0, time.Hour)
		end.Await("shutdown")
		r.send("x")
		r.expect(readable)
		peer.Hangup()
		testkit.Receive(t, ended.Done())
		assert.NoError(t, end.Err())
		_, err := r.Next().Watch(r.near, readable, r.calls.Add)
		assert.ErrorIs(t, err, tasks.ErrShutdown)
	})
}

func TestWhatCannotBeWatchedIsRefused(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		refusal := func(f syscall.Conn, ev reactor.Events) error {
			_, err := r.Next().Watch(f, ev, r.calls.Add)
			return err
		}
		regular, err := os.Create(filepath.Join(t.TempDir(), "regular"))
		require.NoError(t, err)
		assert.ErrorIs(t, refusal(regular, readable), errors.ErrUnsupported)
		require.NoError(t, regular.Close())
		assert.ErrorContains(t, refusal(regular, readable), "closed file")
		assert.ErrorIs(t, refusal(nil, readable), reactor.ErrConfig)
		assert.ErrorIs(t, refusal(r.near, reactor.HangUp), reactor.ErrConfig)
	})
}
