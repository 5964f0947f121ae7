package file_test

import (
	"bytes"
	"io/fs"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

const block = 4096

// writeAll starts a write for each block of p and then a sync, and logs their errors.
func writeAll(t *testing.T, f *reactor.File, p []byte, results *looptest.Log[error]) {
	for off := 0; off < len(p); off += block {
		assert.NoError(t, f.WriteAt(p[off:off+block], int64(off), func(_ int, err error) { results.Add(err) }))
	}
	assert.NoError(t, f.Sync(func(err error) {
		assert.Equal(t, len(p)/block, results.Len(), "writes that the sync followed")
		results.Add(err)
	}))
}

func TestOperationsInFlightOutlast(t *testing.T) {
	for name, event := range map[string]func(*reactor.Loop, *reactor.File, *os.File){
		"Shutdown":       func(l *reactor.Loop, _ *reactor.File, _ *os.File) { l.Shutdown(0, 0) },
		"Close":          func(_ *reactor.Loop, f *reactor.File, _ *os.File) { f.Close() },
		"CloseOfOSFile":  func(_ *reactor.Loop, _ *reactor.File, f *os.File) { _ = f.Close() },
		"DeathOfTheLoop": func(*reactor.Loop, *reactor.File, *os.File) { runtime.Goexit() },
	} {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				f, p := create(t, nil, os.O_RDWR), noise(500*block)
				ours := use(t, r, f)
				var results looptest.Log[error]
				require.NoError(t, r.Execute(func() {
					writeAll(t, ours.File, p, &results)
					event(ours.loop, ours.File, f)
				}))
				assert.Equal(t, make([]error, 501), results.Await(t, 501))
				assert.True(t, bytes.Equal(p, contentsOf(t, f)))
				testkit.Receive(t, r.Shutdown(0, 0).Done())
				assert.Zero(t, results.Len())
				if name == "DeathOfTheLoop" {
					looptest.Reported(t, &r.Reports, tasks.ErrLoopDied)
				}
			})
		})
	}
}

func TestReadsAndEchoesGoOnThroughRebuilds(t *testing.T) {
	backends.Require(t, reactor.IOURing)
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		const depth = 32
		contents := noise(depth * block)
		f := use(t, r, create(t, contents, os.O_RDONLY|unix.O_DIRECT))
		_, peer := r.Pair(conntest.Script{Data: func(c *reactor.Conn, in []byte) int {
			n, _ := c.Write(in)
			return n
		}}, reactor.ConnConfig{})

		stopped, started := false, 0
		looptest.Run(t, r, func() {
			for off := 0; off < len(contents); off += block {
				p := reactor.AlignedBuffer(block)
				var done func(int, error)
				read := func() {
					started++
					clear(p)
					assert.NoError(t, f.File.ReadAt(p, int64(off), done))
				}
				done = func(_ int, err error) {
					if assert.NoError(t, err) && assert.True(t, bytes.Equal(contents[off:off+block], p)) && !stopped {
						read()
					}
				}
				read()
			}
		})
		for range 5 {
			for _, b := range []reactor.Backend{reactor.IOURing, reactor.IOURing, reactor.Epoll, reactor.Epoll} {
				rebuilt := r.Rebuild(b)
				peer.Echo("meanwhile")
				looptest.Value(t, rebuilt)
			}
		}
		looptest.Run(t, r, func() { stopped = true })
		f.close()
		s := r.Baseline()
		assert.Equal(t, []int{0, started}, []int{s.FileOpsPending, int(s.FileOpsDone)})
	})
}

func TestClosedFileRefusesAsPackageOSDoes(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		f, p := create(t, noise(10), os.O_RDWR), make([]byte, 1)
		closed, orphan := use(t, r, f), use(t, r, f)
		closed.close()
		closed.close()
		require.NoError(t, orphan.Sync(), "Close must leave the os.File open")
		require.NoError(t, f.Close())

		_, wantRead := f.ReadAt(p, 0)
		_, wantWrite := f.WriteAt(p, 0)
		for _, ours := range []blocking{closed, orphan} {
			_, read := ours.ReadAt(p, 0)
			_, write := ours.WriteAt(p, 0)
			assert.Equal(t, []error{wantRead, wantWrite, f.Sync()}, []error{read, write, ours.Sync()})
		}
	})
}

func TestFileThatIsClosedMeanwhileIsTakenOrRefusedAsClosed(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		name := create(t, nil, os.O_RDONLY).Name()
		for range 300 {
			f := open(t, name, os.O_RDONLY)
			closed := make(chan error, 1)
			go func() { closed <- f.Close() }()
			if _, err := r.Next().File(f); err != nil {
				require.ErrorIs(t, err, os.ErrClosed)
			}
			require.NoError(t, testkit.Receive(t, closed))
		}
	})
}

func TestTerminatedLoopRefusesFiles(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		f := create(t, nil, os.O_RDWR)
		ours := use(t, r, f)
		require.NoError(t, r.Close())
		_, err := r.Next().File(f)
		assert.ErrorIs(t, err, tasks.ErrShutdown)
		assert.ErrorIs(t, ours.File.Sync(func(error) { t.Error("called") }), tasks.ErrShutdown)
		assert.NoError(t, looptest.Err(ours.Close()))
	})
}

// locked reports whether f's file has an fcntl lock. Locks of a description conflict
// with those of its own process.
func locked(t *testing.T, f *os.File) bool {
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	require.NoError(t, unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &probe))
	return probe.Type != unix.F_UNLCK
}

func TestLocksLastExactlyAsLongAsTheOSFile(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		f := create(t, nil, os.O_RDWR)
		observer := open(t, f.Name(), os.O_RDWR)
		require.NoError(t, unix.FcntlFlock(f.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))

		ours := use(t, r, f)
		_, err := ours.WriteAt(noise(10), 0)
		require.NoError(t, err)
		ours.close()
		use(t, r, f)
		require.NoError(t, r.Close())
		assert.True(t, locked(t, observer))
		require.NoError(t, f.Close())
		assert.False(t, locked(t, observer))
	})
}

func TestLimitRefusesUntilACallbackRuns(t *testing.T) {
	conntest.Each(t, reactor.Config{FileLimit: 2}, func(t *testing.T, r *conntest.Rig) {
		name := create(t, noise(10), os.O_RDWR)
		a, b := use(t, r, name).File, use(t, r, name).File
		var results looptest.Log[error]
		again := func(error) { assert.NoError(t, b.SyncData(results.Add)) }
		looptest.Run(t, r, func() {
			assert.NoError(t, a.Sync(again))
			assert.NoError(t, b.Sync(again))
			assert.Equal(t, &fs.PathError{Op: "read", Path: name.Name(), Err: reactor.ErrFileLimit},
				a.ReadAt(make([]byte, 1), 0, func(int, error) { t.Error("called") }))
		})
		assert.Equal(t, make([]error, 2), results.Await(t, 2))
	})
	_, err := reactor.NewGroup(reactor.Config{FileLimit: -1})
	assert.ErrorIs(t, err, reactor.ErrConfig)
}

func TestOperationsAllocateNothing(t *testing.T) {
	for name, flags := range map[string]int{"Buffered": 0, "Direct": unix.O_DIRECT} {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				const rounds = 100
				f, p := use(t, r, create(t, noise(block), os.O_RDWR|flags)).File, reactor.AlignedBuffer(block)
				left, over := 0, make(chan error)
				var read, write, sync func(int, error)
				synced := func(err error) { read(0, err) }
				step := func(previous error, start func() error) {
					if previous == nil && left > 0 {
						left--
						previous = start()
						if previous == nil {
							return
						}
					}
					over <- previous
				}
				read = func(_ int, err error) { step(err, func() error { return f.ReadAt(p, 0, write) }) }
				write = func(_ int, err error) { step(err, func() error { return f.WriteAt(p, 0, sync) }) }
				sync = func(_ int, err error) { step(err, func() error { return f.SyncData(synced) }) }

				perRun := testing.AllocsPerRun(2, func() {
					left = 3 * rounds
					require.NoError(t, r.Execute(func() { read(0, nil) }))
					require.NoError(t, <-over)
				})
				assert.Less(t, perRun, rounds/2.0, "the runtime takes a few for new goroutines and threads")
			})
		})
	}
}
