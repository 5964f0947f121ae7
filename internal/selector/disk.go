package selector

import (
	"os"
	"syscall"
)

// Disk is the calls for asynchronous files. Its workers carry out whatever
// [Selector.OfferFile] declines, and a rebuild does not disturb them.
//
// A file operation makes one system call, has one result, and cannot be cancelled.
// Operations run in any order, and a read or write may be short.
type Disk interface {
	// OpenFile keeps f's descriptor valid, even if f is closed, until a FileRelease. It
	// refuses a file that has no offsets, such as a pipe. Any goroutine.
	OpenFile(f *os.File) (*File, error)
	// StartFile queues op for a worker, which calls Wake unless an earlier result still waits.
	StartFile(op *FileOp)
	// NextFile returns an operation that a worker has finished, or nil.
	NextFile() *FileOp
	// AwaitFile blocks until NextFile has a result. An operation must be in flight.
	AwaitFile()
}

// MaxCopy is the most bytes of buffered files that a selector takes between two Selects,
// since they may be copied on the loop's thread.
const MaxCopy = 1 << 20

// File is a user's file, as OpenFile found it.
type File struct {
	FD      int
	Storage bool // It is a block device or a stored, regular file. Selectors take no others.
	Direct  bool // It bypasses the page cache.

	// What a direct transfer's address, and its offset and length, must be multiples of.
	MemoryAlign, OffsetAlign int

	// The rest belongs below the seam.
	Release     func() // Carries out FileRelease.
	NoCacheOnly bool   // Its file system cannot read from the page cache alone.
}

// FileCall is what a FileOp does.
type FileCall uint8

// The calls. No selector takes the last two.
const (
	FileRead     FileCall = iota // Of zero bytes at the file's end.
	FileWrite                    // Into the page cache, unless the file bypasses it.
	FileSync                     // Covers the writes that had finished when it was started.
	FileSyncData                 // Likewise, without the metadata that reading does not need.
	FileNothing                  // Only succeeds, for a result that must not come inline.
	FileRelease                  // Undoes OpenFile. Nothing else may be in flight on the file.
)

// Verb returns the word that package os has for a read, a write or a sync.
func (c FileCall) Verb() string {
	return [...]string{FileRead: "read", FileWrite: "write", FileSync: "sync", FileSyncData: "sync"}[c]
}

// FileOp is one operation on a File. From its start until NextFile returns it, the
// FileOp and its Bytes belong below the seam.
type FileOp struct {
	File   *File
	Call   FileCall
	Bytes  []byte // Of a read or a write, and not empty.
	Offset int64
	Owner  interface{ Finished() } // For the caller's own use.

	N     int
	Errno syscall.Errno // Never EINTR. With it, N is zero.
	Lost  bool          // The selector was closed first. The kernel may use Bytes at any later time.

	next *FileOp
}

// FileQueue is a first-in, first-out list of operations, each of which can be in one
// at a time. The zero value is empty.
type FileQueue struct {
	head, tail *FileOp
	len        int
}

// Len returns the number of operations in q.
func (q *FileQueue) Len() int { return q.len }

// Push adds op at the back.
func (q *FileQueue) Push(op *FileOp) {
	if q.len == 0 {
		q.head = op
	} else {
		q.tail.next = op
	}
	q.tail = op
	q.len++
}

// Pop removes the operation at the front, or returns nil.
func (q *FileQueue) Pop() *FileOp {
	op := q.head
	if op != nil {
		q.head, op.next = op.next, nil
		q.len--
	}
	return op
}
