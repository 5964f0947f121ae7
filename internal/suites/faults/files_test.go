package faults

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// TestFiles reads, writes and syncs a file on a disk that is slow, short, full and broken,
// while the loop echoes, rebuilds and shuts down.
func TestFiles(t *testing.T) {
	testkit.CheckLeaks(t)
	path, seen := filepath.Join(t.TempDir(), "file"), make(map[string]bool)
	for i := range *seeds / 4 {
		newFiler(t, *firstSeed+i, path, seen).run()
		require.False(t, t.Failed(), "replay: go test ./internal/suites/faults -run Files -seed %d -seeds 4", *firstSeed+i)
	}
	if *seeds >= 2000 {
		for _, what := range []string{
			"short write", "write that failed midway", "EIO", "ENOSPC", "EOF", "lost", "sync", "sync that stayed failed",
			"limit", "closed", "refused after shutdown", "outlasted a shutdown", "echo while a rebuild waits",
		} {
			assert.True(t, seen[what], "no schedule reached: %s", what)
		}
	}
}

// The file is cut into regions, each with one transfer at a time, so that its contents are known.
const (
	regions    = 12
	regionSize = 100
)

// filer is the user of a File, and the model of what it must see.
type filer struct {
	*rand.Rand
	t       *testing.T
	seen    map[string]bool
	kernel  *sim.Kernel
	loop    *reactor.Loop
	stepper hook.Stepper
	limit   int
	fragile bool // The selector may break.

	os       *os.File
	file     *reactor.File
	closed   bool
	released *tasks.Future[struct{}]
	contents []byte
	busy     [regions]bool
	pending  int
	starting bool

	writes     []*write // In the order of the calls.
	syncs      int      // Started.
	synced     int      // Answered.
	syncFailed error

	peer         *sim.Peer
	sent, echoed []byte
	rebuilding   int
}

type write struct {
	p        []byte
	answered bool
	dirty    bool // Some of it has reached the file since the last sync did.
}

func newFiler(t *testing.T, seed uint64, path string, seen map[string]bool) *filer {
	f := &filer{t: t, Rand: rand.New(rand.NewPCG(seed, 2)), seen: seen, contents: make([]byte, regions*regionSize)}
	often := func() float64 { return []float64{0, 0.1, 0.5}[f.IntN(3)] }
	seldom := func() float64 { return []float64{0, 0, 0.01, 0.1}[f.IntN(4)] }
	f.kernel = sim.New(sim.Config{NeverBlock: true, Seed: seed, Faults: sim.Faults{
		Eager: often(), Late: often(), Reorder: often(), CancelLoses: often(), Signal: often(),
		ShortFile: often(), SlowDisk: often(), DeclineFile: often(), BadDisk: seldom(), FullDisk: seldom(),
	}})
	f.kernel.OnDisk(f.onDisk)
	f.limit, f.fragile = 1+f.IntN(20), f.IntN(4) == 0
	group, stepper, err := hook.NewSteppedGroup(reactor.Config{FileLimit: f.limit, OnError: func(err error) {
		assert.True(t, f.fragile && errors.Is(err, reactor.ErrSelectorFailed), "reported: %v", err)
	}}, hook.Machine{System: f.kernel, NewSelector: f.kernel.NewSelector})
	require.NoError(t, err)
	f.loop, f.stepper = group.(*reactor.Group).Next(), stepper

	f.os, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	require.NoError(t, err)
	_, err = f.os.Write(f.contents)
	require.NoError(t, err)
	f.file, err = f.loop.File(f.os)
	require.NoError(t, err)

	var fd int
	fd, f.peer = f.kernel.Pair()
	_, err = hook.Attach(f.loop, hook.Socket{FD: fd, Config: reactor.ConnConfig{}, Handler: reactor.HandlerFunc(f.echo)}, false)
	require.NoError(t, err)
	return f
}

func (f *filer) run() {
	steps := []func(){f.act, f.act, f.act, f.turn, f.turn, f.turn, f.talk, f.meddle}
	for i := 0; i < 300 && f.loop.State() != reactor.Terminated; i++ {
		steps[f.IntN(len(steps))]()
	}
	f.stepper.Close()
	assert.Zero(f.t, f.pending, "operations without a callback")
	if f.released != nil {
		_, err := f.released.Result()
		assert.NoError(f.t, err)
	}
	assert.True(f.t, bytes.HasPrefix(f.sent, f.echoed))
	assert.NoError(f.t, f.kernel.Audit())
	_ = f.os.Close() // A step may have closed it.
	got, err := os.ReadFile(f.os.Name())
	require.NoError(f.t, err)
	assert.Equal(f.t, f.contents, got)
}

func (f *filer) turn() { f.stepper.Turn(time.Duration(f.IntN(3)) * 300 * time.Millisecond) }

func (f *filer) echo(c *reactor.Conn, in []byte) int {
	f.reached("echo while a rebuild waits", f.rebuilding > 0 && f.pending > 0)
	_, _ = c.Write(in)
	return len(in)
}

func (f *filer) talk() {
	p := []byte{byte(len(f.sent))}
	n, _ := f.peer.Write(p)
	f.sent = append(f.sent, p[:n]...)
	n, _ = f.peer.Read(p)
	f.echoed = append(f.echoed, p[:n]...)
}

func (f *filer) meddle() {
	switch n := f.IntN(200); {
	case n < 20:
		before := f.loop.Stats().Rebuilds
		f.loop.Group().Rebuild(reactor.Epoll)
		f.turn()
		if f.loop.Stats().Rebuilds == before {
			f.rebuilding++
			f.talk()
			f.turn()
			f.rebuilding--
		}
	case n < 26 && f.fragile:
		f.kernel.Break(syscall.EBADF)
	case n < 32 && f.fragile:
		f.kernel.FailSelect(1, syscall.ENOMEM)
	case n == 100:
		f.closed, f.released = true, f.file.Close()
		f.released.OnComplete(func(struct{}, error) { assert.Zero(f.t, f.pending, "Close came before a callback") })
	case n == 101:
		f.closed = true
		_ = f.os.Close()
	case n > 195:
		f.loop.Shutdown(0, time.Duration(f.IntN(3))*time.Second)
	}
}

func (f *filer) reached(what string, holds bool) { f.seen[what] = f.seen[what] || holds }

// act starts an operation, and checks that it is refused exactly when it should be.
func (f *filer) act() {
	start, region := f.sync, f.IntN(regions)
	if !f.busy[region] && f.IntN(4) > 0 {
		start = []func(int) error{f.read, f.write, f.write}[f.IntN(3)]
	}
	f.starting = true
	err := start(region)
	f.starting = false
	switch {
	case f.loop.State() >= reactor.ShutDown:
		f.reached("refused after shutdown", assert.ErrorIs(f.t, err, tasks.ErrShutdown))
	case f.closed:
		f.reached("closed", assert.ErrorIs(f.t, err, os.ErrClosed))
	case f.pending == f.limit:
		f.reached("limit", assert.ErrorIs(f.t, err, reactor.ErrFileLimit))
	case assert.NoError(f.t, err):
		f.pending++
	}
}

// answered is the start of every callback. Some go on to start another operation.
func (f *filer) answered(called *bool, err error) (end func()) {
	assert.False(f.t, *called || f.starting, "a callback ran twice, or inline")
	*called = true
	f.pending--
	f.reached("outlasted a shutdown", f.loop.State() >= reactor.ShutDown && err == nil)
	for what, cause := range map[string]error{"EIO": syscall.EIO, "ENOSPC": syscall.ENOSPC, "EOF": io.EOF, "lost": reactor.ErrFileLost} {
		if errors.Is(err, cause) {
			f.reached(what, true)
			assert.True(f.t, what != "lost" || f.fragile)
			err = nil
		}
	}
	assert.NoError(f.t, err)
	return func() {
		if f.IntN(3) == 0 {
			f.act()
		}
	}
}

// read may run past the end of the file, in the last region.
func (f *filer) read(region int) error {
	off, called := region*regionSize, false
	p := make([]byte, f.IntN(regionSize+1)+region/(regions-1)*regionSize/2)
	err := f.file.ReadAt(p, int64(off), func(n int, err error) {
		defer f.answered(&called, err)()
		f.busy[region] = false
		assert.Equal(f.t, f.contents[off:off+n], p[:n])
		assert.Equal(f.t, n == len(p), err == nil)
		assert.True(f.t, err != io.EOF || off+n == len(f.contents))
		clear(p)
	})
	f.busy[region] = err == nil
	return err
}

func (f *filer) write(region int) error {
	off, w := region*regionSize, &write{p: make([]byte, f.IntN(regionSize+1))}
	for i := range w.p {
		w.p[i] = byte(f.Uint32())
	}
	err := f.file.WriteAt(w.p, int64(off), func(n int, err error) {
		defer f.answered(&w.answered, err)()
		f.busy[region] = false
		f.reached("write that failed midway", n > 0 && err != nil)
		assert.Equal(f.t, n == len(w.p), err == nil)
		copy(f.contents[off:], w.p[:n])
		clear(w.p) // The simulator would notice, if it still had them.
	})
	if err == nil {
		f.busy[region], f.writes = true, append(f.writes, w)
	}
	return err
}

func (f *filer) sync(int) error {
	earlier, place, called := f.writes, f.syncs, false
	err := []func(func(error)) error{f.file.Sync, f.file.SyncData}[f.IntN(2)](func(err error) {
		defer f.answered(&called, err)()
		assert.Equal(f.t, place, f.synced, "syncs end in order")
		f.synced++
		if f.syncFailed != nil {
			f.reached("sync that stayed failed", assert.Equal(f.t, f.syncFailed, err))
		}
		f.syncFailed = err
		f.reached("sync", err == nil)
		for _, w := range earlier {
			assert.True(f.t, w.answered, "a sync overtook a write")
			assert.False(f.t, err == nil && w.dirty, "a sync succeeded without covering a write")
		}
	})
	if err == nil {
		f.syncs++
	}
	return err
}

// onDisk follows which writes a sync has covered.
func (f *filer) onDisk(op *selector.FileOp) syscall.Errno {
	switch op.Call.Verb() {
	case "sync":
		for _, w := range f.writes {
			w.dirty = w.dirty && !w.answered // It promises nothing for one in flight.
		}
	case "write":
		at := int(op.Offset % regionSize)
		w := f.writes[slices.IndexFunc(f.writes, func(w *write) bool { return at < len(w.p) && &w.p[at] == &op.Bytes[0] })]
		w.dirty = true
		f.reached("short write", at > 0)
	}
	return 0
}
