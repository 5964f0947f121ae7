package file_test

import (
	"io/fs"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/tasks"
)

// simulated is a File on a simulated loop, with a record of its calls and callbacks.
type simulated struct {
	*looptest.Sim
	t     *testing.T
	os    *os.File
	file  *reactor.File
	calls []selector.FileCall
	ended []string
	errs  map[string]error
}

func simulate(t *testing.T) *simulated { return simulateWith(t, reactor.Config{}) }

func simulateWith(t *testing.T, cfg reactor.Config) *simulated {
	testkit.CheckLeaks(t)
	s := &simulated{t: t, os: create(t, nil, os.O_RDWR), errs: make(map[string]error)}
	s.Sim = looptest.NewSim(t, cfg)
	var err error
	s.file, err = s.File(s.os)
	require.NoError(t, err)
	s.failWith(0)
	return s
}

func (s *simulated) failWith(errno syscall.Errno) {
	s.Kernel.OnDisk(func(op *selector.FileOp) syscall.Errno {
		s.calls = append(s.calls, op.Call)
		return errno
	})
}

func (s *simulated) noting(name string) func(error) {
	return func(err error) { s.ended, s.errs[name] = append(s.ended, name), err }
}

// write starts to write its own name, which takes that long.
func (s *simulated) write(name string, takes time.Duration) {
	s.Kernel.SetDiskLatency(takes)
	defer s.Kernel.SetDiskLatency(0)
	require.NoError(s.t, s.file.WriteAt([]byte(name), 0, func(_ int, err error) { s.noting(name)(err) }))
}

func (s *simulated) sync(name string) { require.NoError(s.t, s.file.Sync(s.noting(name))) }

func (s *simulated) await(n int) { s.Until(func() bool { return len(s.ended) >= n }) }

func TestSyncWaitsForEarlierWritesAndNoOthers(t *testing.T) {
	s := simulate(t)
	s.write("slow", 2*time.Second)
	s.write("quick", time.Second)
	s.sync("sync")
	s.write("later", time.Hour)
	s.write("overtaking", 0)
	s.await(5)
	assert.Equal(t, []string{"overtaking", "quick", "slow", "sync", "later"}, s.ended)
}

func TestSyncsThatWaitTogetherShareTheStrongestCall(t *testing.T) {
	s := simulate(t)
	require.NoError(t, s.file.SyncData(s.noting("alone")))
	require.NoError(t, s.file.SyncData(s.noting("a")))
	s.sync("b")
	require.NoError(t, s.file.SyncData(s.noting("c")))
	s.await(4)
	assert.Equal(t, []string{"alone", "a", "b", "c"}, s.ended)
	assert.Equal(t, []selector.FileCall{selector.FileSyncData, selector.FileSync}, s.calls)
}

func TestFailedSyncStaysFailedWhileWritesGoOn(t *testing.T) {
	s := simulate(t)
	s.failWith(syscall.EIO)
	s.sync("first")
	s.await(1)
	s.failWith(0)
	s.write("write", time.Second)
	s.sync("second")
	s.await(3)
	failure := &fs.PathError{Op: "sync", Path: s.os.Name(), Err: syscall.EIO}
	assert.Equal(t, map[string]error{"first": failure, "write": nil, "second": failure}, s.errs)
	assert.Equal(t, []selector.FileCall{selector.FileSync, selector.FileWrite}, s.calls)
}

func TestShortWritesAreCompletedBeforeTheSync(t *testing.T) {
	s := simulate(t)
	s.Kernel.SetFaults(sim.Faults{ShortFile: 1})
	const text = "a text that takes several calls"
	s.write(text, 0)
	s.sync("sync")
	s.await(2)
	assert.Equal(t, text, string(contentsOf(t, s.os)))
	assert.Greater(t, len(s.calls), 2)
	assert.Equal(t, selector.FileSync, s.calls[len(s.calls)-1])
}

func TestRebuildWaitsForTheDiskWhileTheLoopWorks(t *testing.T) {
	s := simulate(t)
	s.write("slow", time.Minute)
	rebuilt := s.Group().Rebuild(reactor.Epoll)
	s.Step()
	s.write("meanwhile", time.Second)
	s.write("diverted", time.Hour)
	s.AfterFunc(30*time.Second, func() { s.noting("timer")(looptest.Err(rebuilt)) })
	s.Until(func() bool { return s.Stats().Rebuilds == 1 })
	assert.Equal(t, time.Minute, s.Elapsed())
	s.await(4)
	assert.Equal(t, []string{"meanwhile", "timer", "slow", "diverted"}, s.ended)
	assert.Equal(t, map[string]error{"meanwhile": nil, "timer": tasks.ErrPending, "slow": nil, "diverted": nil}, s.errs)
	assert.NoError(t, looptest.Outcome(t, rebuilt))
}

func TestSecondRebuildDoesNotWaitForAWriteStartedDuringTheFirst(t *testing.T) {
	var s *simulated
	s = simulateWith(t, reactor.Config{OnError: func(error) { s.write("slow", time.Minute) }})
	s.Kernel.FailNewSelector(1, syscall.ENOMEM)
	s.Group().Rebuild(reactor.Epoll)
	s.Group().Rebuild(reactor.Epoll)
	s.Until(func() bool { return s.Stats().Rebuilds == 1 })
	assert.Zero(t, s.Elapsed())
	s.await(1)
	assert.NoError(t, s.errs["slow"])
}

func TestSpinningSelectorIsReplacedOnceTheDiskHasAnswered(t *testing.T) {
	s := simulate(t)
	s.write("slow", time.Minute)
	s.Kernel.Fruitless(600)
	s.Turns(600)
	assert.Zero(t, s.Stats().Rebuilds)
	s.await(1)
	assert.NoError(t, s.errs["slow"])
	assert.EqualValues(t, 1, s.Stats().Rebuilds)
	looptest.Reported(t, &s.Reports, reactor.ErrSelectorSpinning)
}

func TestBrokenSelectorLosesOnlyWhatItHad(t *testing.T) {
	s := simulate(t)
	s.write("lost", time.Minute)
	s.sync("sync")
	s.Kernel.Break(syscall.EBADF)
	require.NoError(t, s.Execute(func() { s.write("after the failure", time.Second) }))
	s.await(3)
	assert.ErrorIs(t, s.errs["lost"], reactor.ErrFileLost)
	assert.ErrorIs(t, s.errs["sync"], reactor.ErrFileLost)
	assert.NoError(t, s.errs["after the failure"])
	looptest.Reported(t, &s.Reports, reactor.ErrSelectorFailed, reactor.ErrSelectorFailed)
}

func TestShutdownAbortsConnectionsOnTimeAndOutwaitsTheDisk(t *testing.T) {
	testkit.CheckLeaks(t)
	f, s := create(t, nil, os.O_RDWR), reactortest.New(t, reactor.Config{})
	file, err := s.Loop().File(f)
	require.NoError(t, err)
	end := conntest.Record(t, conntest.Script{Shutdown: func(*reactor.Conn) {}})
	s.Accept(end, reactor.ConnConfig{})
	conn := end.Next()

	s.SetDiskLatency(time.Hour)
	var results []error
	require.NoError(t, file.WriteAt([]byte("late"), 0, func(_ int, err error) {
		assert.Contains(t, conn.Events(), "close")
		results = append(results, err, file.Sync(func(error) { t.Error("called") }))
	}))
	require.NoError(t, file.Sync(func(err error) { results = append(results, err) }))
	s.Shutdown(time.Second)
	assert.Equal(t, reactor.ShuttingDown, s.Loop().State())
	s.Advance(time.Second)
	assert.NoError(t, looptest.Err(s.Loop().Terminated()))
	assert.Equal(t, []error{nil, &fs.PathError{Op: "sync", Path: f.Name(), Err: tasks.ErrShutdown}, nil}, results)
	assert.Equal(t, "late", string(contentsOf(t, f)))
}

func TestGracefulShutdownLetsAChainOfOperationsFinish(t *testing.T) {
	s := simulate(t)
	s.Kernel.SetDiskLatency(time.Second)
	require.NoError(t, s.file.WriteAt([]byte("x"), 0, func(int, error) { s.sync("sync") }))
	s.Shutdown(0, time.Hour)
	s.Until(func() bool { return s.State() == reactor.Terminated })
	assert.Equal(t, map[string]error{"sync": nil}, s.errs)
	assert.Equal(t, 2*time.Second, s.Elapsed())
}

func TestCallbackThatPanicsIsReportedAndTheRestRun(t *testing.T) {
	s := simulate(t)
	s.write("write", 0)
	require.NoError(t, s.file.Sync(func(error) { panic("bad") }))
	s.sync("sync")
	s.await(2)
	looptest.Reported(t, &s.Reports, tasks.ErrPanic)
	assert.Zero(t, s.Stats().FileOpsPending)
}

func TestEveryCallbackRunsThoughEachEndsTheGoroutine(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		f := use(t, r, create(t, nil, os.O_RDWR)).File
		var results looptest.Log[error]
		exit := func(err error) {
			results.Add(err)
			runtime.Goexit()
		}
		looptest.Run(t, r, func() {
			for range 3 {
				assert.NoError(t, f.WriteAt(noise(2<<20), 0, func(_ int, err error) { exit(err) }))
				assert.NoError(t, f.WriteAt(noise(1), 0, func(_ int, err error) { exit(err) }))
				assert.NoError(t, f.Sync(exit))
				assert.NoError(t, f.Sync(exit))
			}
		})
		assert.ErrorIs(t, looptest.Outcome(t, r.Terminated()), tasks.ErrLoopDied)
		assert.Equal(t, make([]error, 12), results.Take())
		looptest.Reported(t, &r.Reports, tasks.ErrLoopDied)
	})
}
