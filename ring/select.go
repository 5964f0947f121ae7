//go:build linux && (amd64 || arm64)

package ring

import (
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/selector"
)

// batch is the most results that Select asks for. The kernel may post twice as
// many, which is about a millisecond's work.
const batch = 64

// retryEvery spaces out attempts to submit while the kernel is short of memory.
const retryEvery = time.Millisecond

func (s *ringSelector) Select(timeout time.Duration) (int, error) {
	s.reclaim()
	s.selects++
	if s.selects%resetCheckEvery == 0 {
		s.checkForResets()
	}
	more := s.armReceives()
	if err := s.submitOverflow(); err != nil {
		return 0, err
	}
	if more || len(s.localResults) > 0 || s.files.finished.Len() > 0 || s.ring.Ready() > 0 {
		timeout = 0
	}

	// Newer kernels post only 20 results at a time unless asked for more, and
	// asking for more than will come costs a timer. Sends nearly always complete
	// as they are submitted, so that many are safe to ask for.
	if want := min(s.sends, batch); want > 0 || timeout == 0 {
		if err := s.enter(want, 0); err != nil {
			return 0, err
		}
		s.sends, s.sendBytes = 0, 0
	}
	if timeout != 0 && s.ring.Ready() == 0 {
		if s.checkForResets() {
			more = true
		} else if err := s.wait(timeout); err != nil {
			return 0, err
		}
	}

	for s.ring.Ready() > 0 && token(s.ring.Peek().UserData) == wakeToken {
		s.wakeCompleted(s.ring.Reap())
	}
	events := s.ring.Ready() + len(s.localResults) + s.files.finished.Len()
	if more {
		events++ // The selector chose not to wait, which the loop must not count as a fruitless wait.
	}
	return events, s.pollErr
}

// submitOverflow submits until what is left fits the queue, or the kernel will
// take no more.
func (s *ringSelector) submitOverflow() error {
	for moved := 0; moved < len(s.overflow); {
		if sqe := s.ring.Prepare(); sqe != nil {
			*sqe = s.overflow[moved]
			moved++
			if moved == len(s.overflow) {
				s.overflow = s.overflow[:0]
			}
			continue
		}
		before := s.ring.Unsubmitted()
		if err := s.enter(0, 0); err != nil || s.ring.Unsubmitted() == before {
			s.overflow = s.overflow[:copy(s.overflow, s.overflow[moved:])]
			return err
		}
	}
	return nil
}

// wait blocks for one result.
func (s *ringSelector) wait(timeout time.Duration) error {
	s.counters.Waits++
	limit := timeout
	if len(s.overflow) > 0 {
		limit = untilRetry(timeout)
	} else if s.ring.Unsubmitted() == 0 {
		return s.enter(1, timeout)
	}
	// When it has submitted, io_uring_enter returns that count in place of EINTR, so only
	// the clock shows a signal. Waking early to submit again is reported as one too.
	start := system.Now()
	err := s.enter(1, limit)
	if err == nil && s.ring.Ready() == 0 && (timeout < 0 || system.Now()-start < timeout) {
		return selector.ErrInterrupted
	}
	return err
}

// untilRetry cuts a wait short, as there are requests that the kernel would not take.
func untilRetry(timeout time.Duration) time.Duration {
	if timeout < 0 {
		return retryEvery
	}
	return min(timeout, retryEvery)
}

func (s *ringSelector) enter(want int, timeout time.Duration) error {
	s.counters.Calls++
	bytes := s.sendBytes
	if s.files.prepared {
		bytes = math.MaxInt // Starting a read can wait for the file's metadata, so the scheduler must know.
	}
	errno := s.ring.Enter(want, timeout, bytes)
	s.files.prepared = s.files.prepared && s.ring.Unsubmitted()+len(s.overflow) > 0
	if tryAgain(errno) {
		// The call has neither waited nor run the deferred work, which is what frees requests.
		s.counters.Calls++
		errno = s.ring.Collect(want, untilRetry(timeout))
	}
	switch {
	case errno == unix.EINTR && timeout != 0:
		return selector.ErrInterrupted
	case errno == 0, errno == unix.EINTR, errno == unix.ETIME:
		return nil
	case tryAgain(errno) && s.ring.Ready() > 0: // Reading the results will make room.
		return nil
	default:
		return os.NewSyscallError("io_uring_enter", errno)
	}
}

func tryAgain(errno unix.Errno) bool { return errno == unix.EAGAIN || errno == unix.EBUSY }
