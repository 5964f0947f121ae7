package executor

import (
	"errors"
	"io"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/deadline"
	"github.com/ringloop/ringloop/internal/testkit"
)

// rig is the Host and the Driver of a core whose clock stands still.
type rig struct {
	onWake  func()
	release func(cause error) error
	busy    bool
}

func newRig() (*rig, *Core) {
	r := &rig{onWake: func() {}, release: func(error) error { return nil }}
	return r, New(r, Options{IO: true, Limit: 1000, OnError: func(error) {}})
}

func (r *rig) Now() time.Duration        { return time.Second }
func (r *rig) Wake()                     { r.onWake() }
func (r *rig) BeginShutdown()            {}
func (r *rig) Drained() bool             { return !r.busy }
func (r *rig) Release(cause error) error { return r.release(cause) }

// finish takes c through termination on a goroutine of its own, after first.
func (r *rig) finish(t *testing.T, c *Core, first func()) error {
	outcome := make(chan error)
	go func() {
		c.Bind()
		c.Drive(r, func() bool {
			first()
			c.Shutdown(0, 0)
			return c.CheckShutdown(r)
		}, func(err error) { outcome <- err })
	}()
	return testkit.Receive(t, outcome)
}

// L5: a task that lands between the publishing and the end of the recheck.
func TestSleepIsPublishedBeforeTheRecheck(t *testing.T) {
	r, c := newRig()
	wakes := 0
	r.onWake = func() { wakes++ }
	c.Shutdown(time.Hour, time.Hour)
	c.CheckShutdown(r)

	c.hooks.mu.Lock() // The last step of the recheck needs this.
	fell := make(chan bool)
	go func() { fell <- c.BeginSleep(deadline.Never) }()
	testkit.Eventually(t, "the sleep is published", func() bool { return c.sleepUntil.Load() != awake })
	require.NoError(t, c.Execute(t.Context(), func() {}))
	c.hooks.mu.Unlock()
	testkit.Receive(t, fell)
	require.Equal(t, 1, wakes)
}

// L5
func TestRecheckFindsEveryKindOfWork(t *testing.T) {
	for name, add := range submitters(t) {
		_, c := newRig()
		require.NoError(t, add(c), name)
		require.False(t, c.BeginSleep(deadline.Never), name)
	}
}

// L5
func TestSubmittersEnqueueBeforeTheyWake(t *testing.T) {
	for name, add := range submitters(t) {
		r, c := newRig()
		var found []bool
		r.onWake = func() { found = append(found, c.HasWork() || c.ShutdownNeedsTurn()) }
		require.True(t, c.BeginSleep(deadline.Never))
		require.NoError(t, add(c), name)
		require.Equal(t, []bool{true}, found, name)
		require.True(t, c.EndSleep(), name)
	}
}

func submitters(t *testing.T) map[string]func(*Core) error {
	nothing := func() {}
	return map[string]func(*Core) error{
		"task":     func(c *Core) error { return c.Execute(t.Context(), nothing) },
		"tail":     func(c *Core) error { _, err := c.ExecuteTail(nothing); return err },
		"timer":    func(c *Core) error { return c.NewScheduledTask(0).Submit(Func(nothing)) },
		"post":     func(c *Core) error { c.Post(nothing); return nil },
		"shutdown": func(c *Core) error { c.Shutdown(0, 0); return nil },
	}
}

// T9
func TestPostWaitsInAFullQueueAndTakesNoRoom(t *testing.T) {
	r, c := newRig()
	posts := 0
	post := func() { posts++ }
	require.True(t, c.Post(post))
	for c.Execute(t.Context(), func() {}) == nil {
	}
	require.True(t, c.Post(post))
	require.Equal(t, 1000, c.Pending())
	for c.Pending() > 0 {
		require.LessOrEqual(t, posts, 1)
		c.RunTasks(r.Now(), 0)
	}
	require.Equal(t, 2, posts)
	require.EqualValues(t, 1000, c.Counters().Run)
	require.Zero(t, testing.AllocsPerRun(9, func() {
		c.Post(post)
		c.RunTasks(r.Now(), 0)
	}))
}

// F5, G8
func TestEndlessDeliveriesMoveOffTheLoopInOrder(t *testing.T) {
	testkit.CheckLeaks(t)
	r, c := newRig()
	var onLoop []bool
	end := make(chan struct{})
	var link func()
	link = func() {
		if onLoop = append(onLoop, c.InLoop()); len(onLoop) == 4*lastRounds {
			close(end)
			return
		}
		c.Deliver(link)
	}
	require.NoError(t, r.finish(t, c, link))
	testkit.Receive(t, end)
	require.True(t, onLoop[lastRounds])
	require.False(t, onLoop[len(onLoop)-1])
	require.False(t, c.Post(link))
}

// G11
func TestTeardownSurvivesGoexitAtEveryStep(t *testing.T) {
	testkit.CheckLeaks(t)
	r, c := newRig()
	var ran []string
	fatal := func(name string) func() {
		return func() {
			ran = append(ran, name)
			runtime.Goexit()
		}
	}
	c.options.OnError = func(error) { fatal("report")() }
	r.release = func(cause error) error {
		assert.ErrorIs(t, cause, ErrShutdown)
		assert.ErrorIs(t, cause, ErrLoopDied)
		r.release = func(error) error { c.Post(fatal("post from release")); return io.ErrClosedPipe }
		fatal("release")()
		return nil
	}
	c.Post(fatal("post"))
	require.NoError(t, c.Execute(t.Context(), fatal("abandoned task")))
	_, err := c.AddHook(fatal("hook"))
	require.NoError(t, err)

	err = r.finish(t, c, runtime.Goexit)
	require.ErrorIs(t, err, ErrLoopDied)
	require.ErrorIs(t, err, io.ErrClosedPipe)
	require.Equal(t, []string{"report", "release", "post", "post from release", "hook", "report"}, ran)
	require.Equal(t, Terminated, c.State())
}

// G11
func TestPanicInTheLoopItselfEndsOnlyThatLoop(t *testing.T) {
	r, c := newRig()
	r.release = func(error) error { panic("again") }
	err := r.finish(t, c, func() { panic(io.EOF) })
	require.ErrorIs(t, err, ErrLoopDied)
	require.ErrorIs(t, err, io.EOF)
}

// G8
func TestConnectionsAreToldOfATimeout(t *testing.T) {
	for _, busy := range []bool{false, true} {
		r, c := newRig()
		var cause error
		r.busy, r.release = busy, func(err error) error { cause = err; return nil }
		require.NoError(t, r.finish(t, c, func() {}))
		require.ErrorIs(t, cause, ErrShutdown)
		require.Equal(t, busy, errors.Is(cause, os.ErrDeadlineExceeded))
	}
}

// G11: a submitter that saw the loop running, and reaches the queue after the final drain.
func TestLateSubmitterIsRefusedByTheQueueItself(t *testing.T) {
	r, c := newRig()
	require.NoError(t, r.finish(t, c, func() {}))
	for _, q := range []*queue{&c.tasks, &c.tail} {
		require.ErrorIs(t, q.push(Func(func() {})), ErrShutdown)
	}
	for _, q := range []*queue{&c.tasks, &c.urgent} {
		_, ok := q.post(func() {}, false)
		require.False(t, ok)
	}
}

func TestTerminatedCoreKeepsNoQueueBuffers(t *testing.T) {
	r, c := newRig()
	for name, add := range submitters(t) {
		require.NoError(t, add(c), name)
	}
	require.NoError(t, r.finish(t, c, func() {}))
	for _, q := range []*queue{&c.tasks, &c.tail, &c.urgent} {
		require.Zero(t, cap(q.batch)+cap(q.incoming))
	}
}

// L10, T6: tasks share a deferred call, which must not cost the others their turn.
func TestPanicsNeitherShortenNorLengthenAStride(t *testing.T) {
	r, c := newRig()
	ran, reported := 0, 0
	c.options.OnError = func(error) { reported++ }
	for range 2 * stride {
		require.NoError(t, c.Execute(t.Context(), func() {
			if ran++; ran%4 == 0 {
				panic("boom")
			}
		}))
	}
	c.RunTasks(r.Now(), 0)
	require.Equal(t, []int{stride, stride / 4, stride}, []int{ran, reported, c.Pending()})
}
