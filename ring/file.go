//go:build linux && (amd64 || arm64)

package ring

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/uring"
	"github.com/ringloop/ringloop/internal/selector"
)

const (
	// copyLimit bounds the buffered bytes in flight, since even those of a cold read are copied on
	// the loop's thread. Pinning the pages of a direct transfer counts as directDiscount times less.
	copyLimit      = selector.MaxCopy
	directDiscount = 16

	// syncLimit leaves some of the kernel's workers, four to a CPU, for buffered writes.
	syncLimit = 2
)

// files is the file operations that the ring has taken.
type files struct {
	inFlight []*selector.FileOp // By the slot of their tokens.
	free     []selector.Slot
	finished selector.FileQueue
	copying  int  // Of copyLimit.
	syncs    int  // Of syncLimit.
	prepared bool // One may be among the SQEs that are not yet submitted.
}

// load returns what op takes of copyLimit and of syncLimit.
func load(op *selector.FileOp) (copying, syncs int) {
	switch {
	case op.Call == selector.FileSync || op.Call == selector.FileSyncData:
		return 0, 1
	case op.File.Direct:
		return len(op.Bytes) / directDiscount, 0
	}
	return len(op.Bytes), 0
}

func (s *ringSelector) OfferFile(op *selector.FileOp) bool {
	f := &s.files
	copying, syncs := load(op)
	if !op.File.Storage || op.Call >= selector.FileNothing || copying > copyLimit-f.copying || syncs > syncLimit-f.syncs {
		return false
	}
	f.copying += copying
	f.syncs += syncs
	f.prepared = true

	t, fd := uint64(fileFlag|token(f.add(op))), int32(op.File.FD)
	switch op.Call {
	case selector.FileRead:
		s.prepare().Read(t, fd, op.Bytes, op.Offset)
	case selector.FileWrite:
		s.prepare().Write(t, fd, op.Bytes, op.Offset)
	default:
		s.prepare().Fsync(t, fd, op.Call == selector.FileSyncData)
	}
	return true
}

func (f *files) add(op *selector.FileOp) selector.Slot {
	n := len(f.free)
	if n == 0 {
		f.inFlight = append(f.inFlight, op)
		return selector.Slot(len(f.inFlight) - 1)
	}
	slot := f.free[n-1]
	f.free, f.inFlight[slot] = f.free[:n-1], op
	return slot
}

func (f *files) completed(slot selector.Slot, cqe uring.CQE) {
	op := f.inFlight[slot]
	f.free, f.inFlight[slot] = append(f.free, slot), nil
	copying, syncs := load(op)
	f.copying -= copying
	f.syncs -= syncs

	op.N, op.Errno = int(max(cqe.Result, 0)), cqe.Errno()
	if op.Errno == unix.EINTR || op.Errno == unix.ECANCELED { // The kernel could not start a worker, or stopped it.
		op.Errno = unix.EAGAIN
	}
	f.finished.Push(op)
}

func (s *ringSelector) NextFile() *selector.FileOp { return s.files.finished.Pop() }

// lostBytes keeps from the collector what a closed ring may still read or write.
var lostBytes struct {
	sync.Mutex
	all [][]byte
}

// abandonFiles ends the operations in flight. Only those that the kernel has are lost.
func (s *ringSelector) abandonFiles() {
	f := &s.files
	for _, sqe := range slices.AppendSeq(s.overflow, s.ring.Backlog) {
		if t := token(sqe.UserData()); t&fileFlag != 0 {
			f.completed(t.slot(), uring.CQE{Result: -int32(unix.EAGAIN)})
		}
	}
	lostBytes.Lock()
	defer lostBytes.Unlock()
	for _, op := range f.inFlight {
		if op != nil {
			lostBytes.all = append(lostBytes.all, op.Bytes)
			op.N, op.Errno, op.Lost = 0, 0, true
			f.finished.Push(op)
		}
	}
	f.inFlight = nil
}
