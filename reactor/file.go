package reactor

import (
	"errors"
	"os"

	"github.com/ringloop/ringloop/internal/endpoint/file"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/tasks"
)

// Errors of a [File]. Each comes inside an [*io/fs.PathError].
var (
	// ErrFileLimit refuses an operation because the loop has [Config.FileLimit] of them in
	// flight. There is room again when the next one's callback runs.
	ErrFileLimit = file.ErrLimit
	// ErrFileLost ends an operation that was in an io_uring instance when that stopped working
	// ([ErrSelectorFailed]). The kernel may still carry it out, so never use its buffer again.
	ErrFileLost = file.ErrLost
)

var errNoCallback = badSetting(errors.New("a file operation needs a function to call"))

// File reads, writes and syncs an [*os.File] without blocking a loop. Only that loop
// may call its methods.
//
// A method that starts an operation either returns an error and does nothing, or returns
// nil and calls done exactly once: later, on the loop, and before the loop terminates.
// Results and errors are those of the os.File's method of the same name. Operations cannot
// be cancelled, and run in any order, except that a sync follows the writes before it.
// Unlike [Offload], they keep no connection open: call [Conn.PauseRead] until the answer.
type File struct {
	loop     *Loop
	file     *file.File
	released *tasks.Future[struct{}]
}

// File returns a File for f, which may have been opened with O_DIRECT. A closed file, a pipe
// or a socket is refused. Any goroutine may call it.
//
// The File uses f's own descriptor, so fcntl locks are kept. It holds that open, and a
// goroutine with it, until [File.Close] or the end of the loop. Closing f first is safe:
// operations in flight finish, and new ones are refused with [os.ErrClosed].
func (l *Loop) File(f *os.File) (*File, error) {
	if f == nil {
		return nil, badSetting(errors.New("File needs a file"))
	}
	released := newOutcome(l.core)
	opened, err := l.files.Open(f, func() { completePromise(released, nil) })
	if err != nil {
		return nil, err
	}
	return &File{l, opened, released.Future()}, nil
}

// ReadAt fills p from the file at offset off. It gives done fewer than len(p) bytes only
// with an error, which is [io.EOF] at the file's end. Until done is called, p belongs to the
// loop: do not read or change it.
func (f *File) ReadAt(p []byte, off int64, done func(n int, err error)) error {
	f.loop.core.CheckInLoop("File.ReadAt")
	if done == nil {
		return errNoCallback
	}
	return f.file.ReadAt(p, off, done)
}

// WriteAt writes p to the file at offset off. It gives done fewer than len(p) bytes only with
// an error. Until done is called, do not change p. A file opened with O_APPEND is refused.
func (f *File) WriteAt(p []byte, off int64, done func(n int, err error)) error {
	f.loop.core.CheckInLoop("File.WriteAt")
	if done == nil {
		return errNoCallback
	}
	return f.file.WriteAt(p, off, done)
}

// Sync makes durable all that was written by earlier calls of WriteAt, including those still
// in flight. Their callbacks, and those of earlier syncs, run before done. A write that fails
// tells only its own callback.
//
// Once a sync has failed, every later one on this File fails with the same error, since the
// kernel may have dropped the data and would not say so again. For the same reason, sync an
// os.File through one File only: another, or os.File.Sync, could take the kernel's one report.
func (f *File) Sync(done func(error)) error { return f.sync("File.Sync", selector.FileSync, done) }

// SyncData is Sync by fdatasync, which leaves out timestamps. It is faster when the writes
// have only replaced bytes that the file already had.
func (f *File) SyncData(done func(error)) error {
	return f.sync("File.SyncData", selector.FileSyncData, done)
}

func (f *File) sync(method string, call selector.FileCall, done func(error)) error {
	f.loop.core.CheckInLoop(method)
	if done == nil {
		return errNoCallback
	}
	return f.file.Sync(call, done)
}

// Close refuses further operations with [os.ErrClosed]. The Future succeeds once those in
// flight have had their callbacks and the loop has let go of the descriptor. Close neither
// syncs nor closes the os.File. Further calls return the same Future.
func (f *File) Close() *tasks.Future[struct{}] {
	f.loop.core.CheckInLoop("File.Close")
	f.file.Close()
	return f.released
}

// AlignedBuffer returns size zero bytes at an address that is a multiple of 4,096, as O_DIRECT
// needs. They are ordinary memory of the caller's. Like make, it panics if size is negative.
// Any goroutine may call it.
func AlignedBuffer(size int) []byte { return file.Aligned(size) }
