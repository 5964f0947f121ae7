package reactor_test

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// offloadMany offloads work n times, and returns the log of the outcomes.
func offloadMany(end *conntest.End, on tasks.Executor, n int, work func()) *looptest.Log[error] {
	outcomes := new(looptest.Log[error])
	end.Do(func(c *reactor.Conn) {
		for range n {
			reactor.OffloadUnordered(c, on,
				func(context.Context) (int, error) { work(); return 0, nil },
				func(_ int, err error) { outcomes.Add(err) })
		}
	})
	return outcomes
}

// blockEach holds every worker in a task.
func blockEach(t *testing.T, g *reactor.ExecutorGroup) (releases []func()) {
	for _, w := range g.Workers() {
		releases = append(releases, looptest.Block(t, w))
	}
	return releases
}

// C23, G4
func TestOffloadedWorkGoesToWhicheverWorkerIsFree(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, _ := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		g := looptest.Workers(t, reactor.ExecutorConfig{Workers: 3})
		releases := blockEach(t, g)
		outcomes := offloadMany(end, g, 9, looptest.Nothing)
		require.Equal(t, 9, g.Pending())
		releases[1]()
		require.Equal(t, make([]error, 9), outcomes.Await(t, 9))
		for range 200 { // Now the free worker is asleep, or about to be.
			offloadMany(end, g, 1, looptest.Nothing).Await(t, 1)
		}
	})
}

// C23
func TestOffloadsWakeAsManyWorkersAsTheyNeed(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, _ := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		g := looptest.Workers(t, reactor.ExecutorConfig{Workers: 4})
		for range 50 {
			var started looptest.Log[bool]
			held, release := context.WithCancel(t.Context())
			outcomes := offloadMany(end, g, 4, func() { started.Add(true); <-held.Done() })
			started.Await(t, 4)
			release()
			outcomes.Await(t, 4)
		}
	})
}

// C23, G7, G11, T9
func TestSharedQueueIsBoundedAndEmptiedBeforeHooks(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, _ := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		for _, timeout := range []time.Duration{0, time.Hour} {
			g := looptest.Workers(t, reactor.ExecutorConfig{Workers: 2, QueueLimit: 5})
			releases := blockEach(t, g)
			outcomes := offloadMany(end, g, 11, looptest.Nothing)
			require.ErrorIs(t, outcomes.Await(t, 1)[0], tasks.ErrQueueFull)
			_, err := g.Workers()[0].OnShutdown(func() { assert.Zero(t, g.Pending()) })
			require.NoError(t, err)
			done := g.Shutdown(0, timeout)
			releases[0]()
			testkit.Receive(t, g.Workers()[0].Terminated().Done())
			require.Equal(t, make([]error, 10), outcomes.Await(t, 10))
			releases[1]()
			looptest.Value(t, done)
			require.ErrorIs(t, offloadMany(end, g, 1, looptest.Nothing).Await(t, 1)[0], tasks.ErrShutdown)
		}
	})
}

// C23, G8
func TestWorkerThatShutsDownAloneLeavesSharedWorkToTheOthers(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, _ := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		g := looptest.Workers(t, reactor.ExecutorConfig{Workers: 2})
		releases := blockEach(t, g)
		outcomes := offloadMany(end, g, 10, looptest.Nothing)
		done := g.Workers()[0].Shutdown(0, 0)
		releases[0]()
		looptest.Value(t, done)
		require.GreaterOrEqual(t, g.Pending(), 9)
		releases[1]()
		require.Equal(t, make([]error, 10), outcomes.Await(t, 10))
	})
}

// C23, G11
func TestOffloadsFailOnlyWhenTheLastWorkerHasDied(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, _ := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		g := looptest.Workers(t, reactor.ExecutorConfig{Workers: 2, OnError: func(error) {}})
		releases := blockEach(t, g)
		outcomes := offloadMany(end, g, 5, runtime.Goexit)
		releases[0]()
		testkit.Receive(t, g.Workers()[0].Terminated().Done())
		require.Equal(t, 4, g.Pending())
		releases[1]()
		for _, err := range outcomes.Await(t, 5) {
			require.ErrorIs(t, err, tasks.ErrLoopDied)
		}
	})
}
