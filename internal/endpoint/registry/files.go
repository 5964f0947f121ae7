package registry

import (
	"errors"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/selector"
)

// files is the file operations in flight. They have no slots, and cannot be cancelled.
type files struct {
	onSelector int
	onWorkers  int
	finished   selector.FileQueue // Their owners have yet to hear.
	diverted   bool               // See DivertFiles.
}

func (f *files) len() int { return f.onSelector + f.onWorkers + f.finished.Len() }

// StartFile starts op, and a later Dispatch tells its Owner. Close does so at the latest.
func (t *Table) StartFile(op *selector.FileOp) {
	if !t.files.diverted && !t.settling && t.selector.OfferFile(op) {
		t.files.onSelector++
	} else {
		t.startOnWorker(op)
	}
}

func (t *Table) startOnWorker(op *selector.FileOp) {
	t.files.onWorkers++
	t.retired.Calls++
	t.System.StartFile(op)
}

// DivertFiles says whether to keep new file operations from the selector, and reports
// whether that has none left. Until then, a Rebuild would have to wait for the disk.
func (t *Table) DivertFiles(divert bool) (vacated bool) {
	t.files.diverted = divert
	return t.files.onSelector == 0
}

// selectWithFiles is Select while workers may have results.
func (t *Table) selectWithFiles(timeout time.Duration) (events int, err error) {
	t.collectFromWorkers()
	if t.files.finished.Len() > 0 {
		timeout = 0
	}
	events, err = t.selector.Select(timeout)
	t.collectFromWorkers()
	return events + t.files.finished.Len(), err
}

func (t *Table) collectFromWorkers() {
	for f := &t.files; f.onWorkers > 0; f.onWorkers-- {
		op := t.System.NextFile()
		if op == nil {
			return
		}
		f.finished.Push(op)
	}
}

func (t *Table) collectFromSelector() {
	for f := &t.files; f.onSelector > 0; f.onSelector-- {
		op := t.selector.NextFile()
		switch {
		case op == nil:
			return
		case op.Errno == syscall.EAGAIN:
			t.startOnWorker(op)
		default:
			f.finished.Push(op)
		}
	}
}

// dispatchFiles tells the owners. What they start meanwhile waits for the next batch.
func (t *Table) dispatchFiles() {
	t.collectFromSelector()
	t.collectFromWorkers()
	for op := t.files.finished.Pop(); op != nil; op = t.files.finished.Pop() {
		op.Owner.Finished()
	}
}

// vacate follows settle, and waits for the selector's file operations for as long as the
// disk takes. If the selector fails first, closing it will give them up.
func (t *Table) vacate() error {
	for t.files.onSelector > 0 {
		_, err := t.selector.Select(selector.Forever)
		for t.selector.Next() != nil { // These are of endpoints that settle gave up.
		}
		t.dispatchFiles()
		if err != nil && !errors.Is(err, selector.ErrInterrupted) {
			return err
		}
	}
	return nil
}

// closeSelector closes the selector, and collects the file operations that were lost with it.
func (t *Table) closeSelector() error {
	err := t.selector.Close()
	t.collectFromSelector()
	return err
}

// awaitWorkers dispatches until no file operation is left, however long that takes.
func (t *Table) awaitWorkers() {
	for t.dispatchFiles(); t.files.onWorkers > 0; t.dispatchFiles() {
		t.System.AwaitFile()
	}
}
