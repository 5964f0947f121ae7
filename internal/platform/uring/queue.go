//go:build linux && (amd64 || arm64)

package uring

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The most that an Enter may ask for and still bypass the scheduler. A longer
// call would hold up the collector's stop-the-world, and so every goroutine.
const (
	rawEntries = 256
	rawBytes   = 2 << 20
)

// Prepare returns the next SQE to fill, or nil if the queue is full.
func (r *Ring) Prepare() *SQE {
	if r.Unsubmitted() == len(r.sqes) {
		return nil
	}
	sqe := &r.sqes[r.prepared&uint32(len(r.sqes)-1)]
	r.prepared++
	return sqe
}

// Unsubmitted returns how many prepared SQEs the kernel has yet to take.
func (r *Ring) Unsubmitted() int { return int(r.prepared - r.taken) }

// Backlog yields the SQEs that Unsubmitted counts.
func (r *Ring) Backlog(yield func(SQE) bool) {
	for i := r.taken; i != r.prepared; i++ {
		if !yield(r.sqes[i&uint32(len(r.sqes)-1)]) {
			return
		}
	}
}

// Enter submits, runs the kernel's deferred work, and waits until want CQEs are
// there to reap or the timeout, if not negative, has passed. Newer kernels also
// take want as a hint of how much deferred work to run. The caller says how many
// bytes the SQEs send.
//
// The errno says little: a timeout or a signal is hidden if anything was
// submitted or completed. Look at Ready and the clock whatever it is.
func (r *Ring) Enter(want int, timeout time.Duration, bytes int) unix.Errno {
	return r.enter(r.Unsubmitted(), want, timeout, bytes)
}

// Collect is Enter without submitting.
func (r *Ring) Collect(want int, timeout time.Duration) unix.Errno {
	return r.enter(0, want, timeout, 0)
}

func bypassesScheduler(submit, want int, timeout time.Duration, bytes int) bool {
	return (want == 0 || timeout == 0) && max(submit, want) <= rawEntries && bytes <= rawBytes
}

func (r *Ring) enter(submit, want int, timeout time.Duration, bytes int) unix.Errno {
	r.cqHead.Store(r.reaped)
	r.sqTail.Store(r.prepared)

	// Without GETEVENTS, deferred work never turns into CQEs.
	flags := r.enterFlags | enterGetEvents | enterExtArg
	r.waitArg.ts = 0
	if want > 0 && timeout >= 0 {
		r.timeout = unix.NsecToTimespec(int64(timeout))
		r.waitArg.ts = address(&r.timeout)
	}
	var errno unix.Errno
	if bypassesScheduler(submit, want, timeout, bytes) {
		_, _, errno = syscall.RawSyscall6(unix.SYS_IO_URING_ENTER, r.enterFD, uintptr(submit), uintptr(want), flags,
			uintptr(unsafe.Pointer(&r.waitArg)), unsafe.Sizeof(r.waitArg))
	} else {
		_, _, errno = syscall.Syscall6(unix.SYS_IO_URING_ENTER, r.enterFD, uintptr(submit), uintptr(want), flags,
			uintptr(unsafe.Pointer(&r.waitArg)), unsafe.Sizeof(r.waitArg))
	}
	r.taken, r.posted = r.sqHead.Load(), r.cqTail.Load()
	return errno
}

// Ready returns how many CQEs the last Enter left to reap.
func (r *Ring) Ready() int { return int(r.posted - r.reaped) }

// Peek returns the next CQE. Ready must be positive.
func (r *Ring) Peek() CQE { return r.cqes[r.reaped&uint32(len(r.cqes)-1)] }

// Reap returns and consumes the next CQE. Ready must be positive.
func (r *Ring) Reap() CQE {
	cqe := r.Peek()
	r.reaped++
	return cqe
}
