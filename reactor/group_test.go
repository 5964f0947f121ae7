package reactor_test

import (
	"flag"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	epoll "github.com/ringloop/ringloop/fallback_epoll"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/ring"
	"github.com/ringloop/ringloop/tasks"
)

// G1
func TestGroupListsItsLoops(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		g := backends.Group(t, reactor.Config{Backend: b})
		require.Len(t, g.Loops(), runtime.GOMAXPROCS(0))
		g.Loops()[0] = nil
		for _, l := range g.Loops() {
			require.Same(t, g, l.Group())
			require.Same(t, l, l.Next())
		}
	})
}

// G1, L8
func TestBadSettingsAreNamed(t *testing.T) {
	testkit.CheckLeaks(t)
	for want, cfg := range map[string]reactor.Config{
		"Loops is -1":      {Loops: -1},
		"Loops is 20000":   {Loops: 20000},
		"IORatio is 101":   {IORatio: 101},
		"IORatio is -1":    {IORatio: -1},
		"QueueLimit is -2": {QueueLimit: -2},
		"WhenFull":         {WhenFull: tasks.BackOff(-1, 0)},
		"Backend(9)":       {Backend: 9},
		"Buffers is 3":     {IOURing: ring.Options{Buffers: 3}},
		"Events is -1":     {Epoll: epoll.Options{Events: -1}},
	} {
		_, err := reactor.NewGroup(cfg)
		require.ErrorIs(t, err, reactor.ErrConfig)
		require.ErrorContains(t, err, want)
	}
	_, err := reactor.NewExecutorGroup(reactor.ExecutorConfig{Workers: -1})
	require.ErrorIs(t, err, reactor.ErrConfig)
	require.ErrorContains(t, err, "Workers is -1")
}

func failThirdLoop(step reactor.Backend) func(int, reactor.Backend) error {
	return func(loop int, b reactor.Backend) error {
		if loop == 2 && b == step {
			return syscall.ENOMEM
		}
		return nil
	}
}

// G1
func TestGroupThatCannotStartLeavesNothingOpen(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		for step, want := range map[reactor.Backend]string{reactor.Auto: "create loop 2", b: "start " + b.String()} {
			_, err := reactor.NewGroupWithTrouble(reactor.Config{Backend: b, Loops: 4}, failThirdLoop(step))
			require.ErrorIs(t, err, syscall.ENOMEM)
			require.ErrorContains(t, err, want)
		}
	})
}

func TestAutoPutsTheWholeGroupOnEpollIfOneRingFails(t *testing.T) {
	backends.Require(t, reactor.IOURing)
	testkit.CheckLeaks(t)
	t.Setenv("RINGLOOP_BACKEND", "")
	var epolls atomic.Int32
	g, err := reactor.NewGroupWithTrouble(reactor.Config{Loops: 4, OnError: func(error) {}}, func(loop int, b reactor.Backend) error {
		if b == reactor.Epoll {
			epolls.Add(1)
		}
		return failThirdLoop(reactor.IOURing)(loop, b)
	})
	require.NoError(t, err)
	defer func() { require.NoError(t, g.Close()) }()
	check := func(wantEpolls int) {
		b, why := g.Backend()
		require.Equal(t, reactor.Epoll, b)
		require.ErrorIs(t, why, syscall.ENOMEM)
		require.EqualValues(t, wantEpolls, epolls.Load())
	}
	check(4)
	looptest.Value(t, g.Rebuild(reactor.Auto))
	check(8)
	require.ErrorIs(t, looptest.Outcome(t, g.Rebuild(reactor.IOURing)), syscall.ENOMEM)
}

func TestEnvironmentOverridesOnlyAuto(t *testing.T) {
	backends.Require(t, reactor.IOURing)
	for _, c := range []struct {
		env        string
		asked, got reactor.Backend
	}{
		{"", reactor.Auto, reactor.IOURing},
		{"auto", reactor.Auto, reactor.IOURing},
		{"epoll", reactor.Auto, reactor.Epoll},
		{"epoll", reactor.IOURing, reactor.IOURing},
		{"nonsense", reactor.Epoll, reactor.Epoll},
	} {
		t.Setenv("RINGLOOP_BACKEND", c.env)
		got, why := backends.Group(t, reactor.Config{Backend: c.asked, Loops: 1}).Backend()
		require.NoError(t, why)
		require.Equal(t, c.got, got)
	}

	t.Setenv("RINGLOOP_BACKEND", "kqueue")
	_, err := reactor.NewGroup(reactor.Config{})
	require.ErrorContains(t, err, `RINGLOOP_BACKEND: unknown back end "kqueue"`)

	t.Setenv("RINGLOOP_BACKEND", "io_uring")
	_, err = reactor.NewGroupWithTrouble(reactor.Config{Loops: 3}, failThirdLoop(reactor.IOURing))
	require.ErrorIs(t, err, syscall.ENOMEM, "a forced back end never falls back")
}

func TestBackendWorksAsAFlag(t *testing.T) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	var b reactor.Backend
	flags.TextVar(&b, "backend", reactor.Auto, "")
	require.Equal(t, "auto", flags.Lookup("backend").DefValue)
	require.NoError(t, flags.Set("backend", "io_uring"))
	require.ErrorContains(t, flags.Set("backend", "select"), "want auto, io_uring, epoll or portable")
	require.Equal(t, reactor.IOURing, b)
}

// G2
func TestNextIsRoundRobinUnderContention(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		g := backends.Group(t, reactor.Config{Backend: b, Loops: 3})
		loops := g.Loops()
		require.Equal(t, loops, []*reactor.Loop{g.Next(), g.Next(), g.Next()})

		var wg sync.WaitGroup
		for range 6 {
			wg.Go(func() {
				for range 100 {
					assert.NoError(t, g.Execute(looptest.Nothing))
				}
			})
		}
		wg.Wait()
		for _, l := range loops {
			looptest.Run(t, g, func() { assert.True(t, l.InLoop()) })
		}
		for _, l := range loops {
			looptest.Value(t, g.Schedule(0, func() { assert.True(t, l.InLoop()) }))
			require.EqualValues(t, 201, l.Stats().TasksRun)
		}
	})
}

// G3
func TestGroupsAreIndependent(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		cfg := reactor.Config{Backend: b, Loops: 1}
		blocked, closed, working := backends.Group(t, cfg), backends.Group(t, cfg), backends.Group(t, cfg)
		defer looptest.Block(t, blocked)()
		looptest.Run(t, working, func() { assert.NoError(t, closed.Close()) })
		looptest.Run(t, working, func() { assert.False(t, blocked.InLoop()) })
	})
}

// G4
func TestWorkersBlockWithoutHoldingUpEachOther(t *testing.T) {
	testkit.CheckLeaks(t)
	g := looptest.Workers(t, reactor.ExecutorConfig{Workers: 2})
	defer looptest.Block(t, g)()
	free := g.Next()
	require.Same(t, g.Workers()[1], free)
	require.Same(t, g, free.Group())
	looptest.Run(t, free, looptest.Nothing)
}

// G4, S3
func TestSteadyTasksDoNotStarveTimers(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on looptest.Executor, _ *looptest.Log[error]) {
		var again func()
		again = func() { _ = on.Execute(again) }
		again()
		looptest.Value(t, on.Schedule(time.Millisecond, looptest.Nothing))
	})
}

// F7
func TestLoopCannotWaitForItsGroup(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		g := backends.Group(t, reactor.Config{Backend: b, Loops: 3})
		for _, l := range g.Loops() {
			looptest.Run(t, l, func() {
				_, err := g.Terminated().Wait(t.Context())
				assert.ErrorIs(t, err, tasks.ErrDeadlock)
				_, err = g.Rebuild(b).Wait(t.Context())
				assert.ErrorIs(t, err, tasks.ErrDeadlock)
			})
		}
		looptest.Run(t, g, func() { assert.ErrorIs(t, g.Close(), tasks.ErrDeadlock) })
		looptest.Value(t, g.Terminated())
	})
}

func TestLoopGoroutinesCarryProfileLabels(t *testing.T) {
	looptest.Run(t, looptest.Workers(t, reactor.ExecutorConfig{Workers: 1}), looptest.Nothing)
	backends.Group(t, reactor.Config{Name: "front", Loops: 2})
	var profile strings.Builder
	require.NoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	require.Contains(t, profile.String(), `{"ringloop.group":"front", "ringloop.loop":"1"}`)
	require.Contains(t, profile.String(), `{"ringloop.group":"executor", "ringloop.loop":"0"}`)
}
