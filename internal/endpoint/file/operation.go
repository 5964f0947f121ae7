package file

import (
	"io"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// operation is one call of the user's, which may take several below the seam.
type operation struct {
	selector.FileOp
	file  *File
	asked selector.FileCall
	moved int // Bytes, so far.
	err   error

	// One of these is set.
	transferred func(int, error)
	synced      func(error)

	earlier, later *operation // See order.
}

func (op *operation) transfer(p []byte, offset int64, done func(int, error)) {
	op.Bytes, op.Offset, op.transferred = p, offset, done
	if len(p) == 0 {
		op.Call = selector.FileNothing
	}
	op.file.set.table.StartFile(&op.FileOp)
}

// Finished takes the result of one call below the seam.
func (op *operation) Finished() {
	f := op.file
	if op.synced != nil {
		f.finishSync(op)
	} else if over, err := op.advance(); over {
		f.finishTransfer(op, err)
	} else {
		f.set.table.StartFile(&op.FileOp)
	}
	f.set.deliver()
}

// advance moves a transfer past what the last call did.
func (op *operation) advance() (over bool, err error) {
	if err := op.failure(); err != nil {
		return true, err
	}
	op.moved += op.N
	op.Bytes, op.Offset = op.Bytes[op.N:], op.Offset+int64(op.N)
	switch {
	case len(op.Bytes) == 0:
		return true, nil
	case op.asked == selector.FileRead && (op.N == 0 || op.File.Direct && op.N%op.File.OffsetAlign != 0):
		return true, io.EOF // Only the end cuts a sector, and a read from there would be misaligned.
	case op.N == 0:
		return true, op.file.pathError("write", io.ErrUnexpectedEOF)
	}
	return false, nil
}

// failure returns the error of the last call, if it has one.
func (op *operation) failure() error {
	var cause error
	switch {
	case op.Lost:
		cause = ErrLost
	case op.Errno == 0:
		return nil
	case op.Errno == syscall.EINVAL && op.File.Direct && op.synced == nil:
		cause = misalignment(&op.FileOp)
	default:
		cause = op.Errno
	}
	return op.file.pathError(op.asked.Verb(), cause)
}

func (f *File) finishTransfer(op *operation, err error) {
	if op.asked == selector.FileWrite {
		if op.Lost { // It may yet land, behind the back of any sync.
			f.order.fail(f.pathError("sync", ErrLost))
		}
		f.order.remove(op)
		f.startSync()
	}
	f.answer(op, err)
}

// Run calls the user's function, which finds room for another operation.
func (op *operation) Run() {
	s, transferred, synced, n, err := op.file.set, op.transferred, op.synced, op.moved, op.err
	*op = operation{}
	s.spare = append(s.spare, op)
	s.Pending--
	s.Completed++
	if synced != nil {
		synced(err)
	} else {
		transferred(n, err)
	}
}

// Fail implements [executor.Task]. A callback's panic leaves its file as it is.
func (*operation) Fail(error) bool { return true }
