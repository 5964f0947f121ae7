package file

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector"
)

var errNegativeOffset = errors.New("negative offset")

// File is one user's file on one loop. A method that returns an error has started nothing.
type File struct {
	set       *Set
	held      *selector.File
	raw       syscall.RawConn
	name      string
	appendErr error // What WriteAt gives, if the file was opened with O_APPEND.
	pending   int   // Operations that are not yet answered.
	order     order
	closed    bool
	released  func()
}

// ReadAt starts to fill p.
func (f *File) ReadAt(p []byte, offset int64, done func(int, error)) error {
	if offset < 0 {
		return f.pathError("readat", errNegativeOffset)
	}
	op, err := f.admit(selector.FileRead)
	if err == nil {
		op.transfer(p, offset, done)
	}
	return err
}

// WriteAt starts to write all of p.
func (f *File) WriteAt(p []byte, offset int64, done func(int, error)) error {
	if f.appendErr != nil {
		return f.appendErr
	}
	if offset < 0 {
		return f.pathError("writeat", errNegativeOffset)
	}
	op, err := f.admit(selector.FileWrite)
	if err == nil {
		f.order.add(op)
		op.transfer(p, offset, done)
	}
	return err
}

// Sync makes call, which is one of the syncs, once the writes so far have finished.
func (f *File) Sync(call selector.FileCall, done func(error)) error {
	op, err := f.admit(call)
	if err == nil {
		op.synced = done
		f.order.add(op)
		f.startSync()
	}
	return err
}

// admit returns a new operation, or says why there may be none.
func (f *File) admit(call selector.FileCall) (*operation, error) {
	s := f.set
	if f.raw.Control(func(uintptr) {}) != nil { // The user has closed the os.File.
		f.Close()
	}
	switch {
	case s.ended:
		return nil, f.pathError(call.Verb(), executor.ErrShutdown)
	case f.closed:
		return nil, f.pathError(call.Verb(), fs.ErrClosed)
	case s.Pending >= s.limit:
		return nil, f.pathError(call.Verb(), ErrLimit)
	}
	s.Pending++
	f.pending++
	if len(s.spare) == 0 {
		s.spare = append(s.spare, new(operation))
	}
	op := s.spare[len(s.spare)-1]
	s.spare = s.spare[:len(s.spare)-1]
	op.file, op.asked = f, call
	op.File, op.Call, op.Owner = f.held, call, op
	return op, nil
}

// answer makes op's callback due.
func (f *File) answer(op *operation, err error) {
	op.err = err
	f.set.answered.Push(&op.FileOp)
	f.pending--
	f.releaseIfDone()
}

// Close refuses new operations, and lets go of the file after the last one.
func (f *File) Close() {
	if !f.closed {
		f.closed = true
		f.releaseIfDone()
	}
}

// releaseIfDone leaves the release to a worker, as a file's last close can take long.
func (f *File) releaseIfDone() {
	if f.closed && f.pending == 0 {
		f.set.table.StartFile(&selector.FileOp{File: f.held, Call: selector.FileRelease, Owner: (*release)(f)})
	}
}

// release is the owner of a File's last operation.
type release File

func (r *release) Finished() {
	r.set.forget((*File)(r))
	r.released()
}

func (f *File) pathError(verb string, err error) error {
	return &fs.PathError{Op: verb, Path: f.name, Err: err}
}
