package disk

import (
	"os"
	"sync"
	"sync/atomic"

	"github.com/ringloop/ringloop/internal/selector"
)

// A worker that waits for a disk takes a thread, and the runtime ends a process that has
// 10,000. Past either limit, operations wait in the queue. A loop may always have one worker.
const (
	workersPerLoop    = 64
	workersPerProcess = 1024
)

var allWorkers atomic.Int32

// Workers is the goroutines that make one loop's file calls. Each ends when it finds
// the queue empty, since starting a goroutine costs no more than waking one.
//
// A System embeds it, for all of [selector.Disk] and half of [selector.Files].
type Workers struct {
	OnResult func() // The System's Wake.

	mu       sync.Mutex
	queued   selector.FileQueue // The caller bounds the operations in flight.
	finished selector.FileQueue
	running  int
	result   sync.Cond // Signals that finished is no longer empty.
	work     func()    // The method, bound once, so that a go statement allocates nothing.
}

// HoldFile implements [selector.Files].
func (*Workers) HoldFile(f *os.File) (int, func(), error) { return Hold(f) }

// ReadFile implements [selector.Files].
func (*Workers) ReadFile(file int, p []byte, offset int64) (int, error) {
	return ReadAt(file, p, offset)
}

// OpenFile implements [selector.Disk].
func (*Workers) OpenFile(f *os.File) (*selector.File, error) { return Open(f) }

// StartFile implements [selector.Disk].
func (w *Workers) StartFile(op *selector.FileOp) {
	if w.work == nil {
		w.work, w.result.L = w.serve, &w.mu
	}
	w.mu.Lock()
	w.queued.Push(op)
	hire := w.running == 0 || w.running < workersPerLoop && allWorkers.Load() < workersPerProcess
	if hire {
		w.running++
	}
	w.mu.Unlock()
	if hire {
		allWorkers.Add(1)
		go w.work()
	}
}

func (w *Workers) serve() {
	defer allWorkers.Add(-1)
	for op := w.take(); op != nil; op = w.take() {
		Perform(op)
		if w.finish(op) {
			w.result.Signal()
			w.OnResult()
		}
	}
}

// take returns the next operation, or nil, with which the worker must end.
func (w *Workers) take() *selector.FileOp {
	w.mu.Lock()
	defer w.mu.Unlock()
	op := w.queued.Pop()
	if op == nil {
		w.running--
	}
	return op
}

func (w *Workers) finish(op *selector.FileOp) (first bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.finished.Push(op)
	return w.finished.Len() == 1
}

// NextFile implements [selector.Disk].
func (w *Workers) NextFile() *selector.FileOp {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.finished.Pop()
}

// AwaitFile implements [selector.Disk].
func (w *Workers) AwaitFile() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.finished.Len() == 0 {
		w.result.Wait()
	}
}
