package file_test

import (
	"bytes"
	"io/fs"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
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
		require.NoError(t, r.Close()) // Windows cannot remove a file that is held.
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
