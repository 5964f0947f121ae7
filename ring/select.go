package ring

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/system"
)

// batch is the most results that Select asks for. The kernel may post twice as
// many, which is about a millisecond's work.
const batch = 64

func (s *ringSelector) Select(timeout time.Duration) (int, error) {
	s.reclaim()
	if s.turns++; s.turns%doubtTurns == 0 {
		s.resolveDoubts()
	}
	more := s.armReceives()
	if err := s.submitOverflow(); err != nil {
		return 0, err
	}
	if more || len(s.settled) > 0 || len(s.overflow) > 0 || s.ring.Ready() > 0 {
		timeout = 0
	}

	// Newer kernels post only 20 results at a time unless asked for more, and
	// asking for more than will come costs a timer. Sends nearly always complete
	// as they are submitted, so that many are safe to ask for.
	want := min(s.sends, batch)
	s.sends = 0
	if want > 0 || timeout == 0 {
		if err := s.enter(want, 0); err != nil {
			return 0, err
		}
	}
	if timeout != 0 && s.ring.Ready() == 0 {
		if s.resolveDoubts() {
			more = true
		} else if err := s.wait(timeout); err != nil {
			return 0, err
		}
	}

	for s.ring.Ready() > 0 && token(s.ring.Peek().UserData) == wakeToken {
		s.woken(s.ring.Reap())
	}
	events := s.ring.Ready() + len(s.settled)
	if more {
		events++ // Not waiting was the selector's own choice, and no fault.
	}
	return events, s.deaf
}

// submitOverflow submits until what is left fits the queue, or the kernel will
// take no more before its results are read.
func (s *ringSelector) submitOverflow() error {
	for moved := 0; moved < len(s.overflow); {
		if sqe := s.ring.Prepare(); sqe != nil {
			*sqe = s.overflow[moved]
			if moved++; moved == len(s.overflow) {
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
	if s.ring.Unsubmitted() == 0 {
		return s.enter(1, timeout)
	}
	// A count of submissions hides the errno, so only the clock can tell of a signal.
	start := system.Now()
	err := s.enter(1, timeout)
	if err == nil && s.ring.Ready() == 0 && (timeout < 0 || system.Now()-start < timeout) {
		return selector.ErrInterrupted
	}
	return err
}

func (s *ringSelector) enter(want int, timeout time.Duration) error {
	s.counters.Calls++
	switch errno := s.ring.Enter(want, timeout); {
	case errno == unix.EINTR && timeout != 0:
		return selector.ErrInterrupted
	case errno == 0, errno == unix.EINTR, errno == unix.ETIME:
		return nil
	case errno == unix.EBUSY, errno == unix.EAGAIN: // Read the results, then try again.
		return nil
	default:
		return os.NewSyscallError("io_uring_enter", errno)
	}
}
