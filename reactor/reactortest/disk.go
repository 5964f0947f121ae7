package reactortest

import (
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/reactor"
)

// SetDiskLatency makes each read, write and sync of a [reactor.File] that starts from now
// on take d, which only [Sim.Advance] or the end of the loop lets pass. The default is zero.
// A read that the file's end cuts short takes d twice, since a second call finds the end.
func (s *Sim) SetDiskLatency(d time.Duration) {
	s.t.Helper()
	if d < 0 {
		s.t.Fatalf("reactortest: SetDiskLatency of %v", d)
	}
	s.kernel.SetDiskLatency(d)
}

// outwaitDisk moves the clock for a loop that is ending, and will not return to the test
// before the disk has answered.
func (s *Sim) outwaitDisk() {
	if due, busy := s.kernel.NextOnDisk(); busy && s.loop.State() >= reactor.ShutDown {
		s.kernel.Advance(due - s.kernel.Now())
	}
}

// FailDisk has fail decide about each operation of a [reactor.File] as that is about to take
// effect. The op is "read", "write" or "sync", and any result but zero, such as syscall.ENOSPC,
// becomes its error. The function must not use the Sim or its loop. Nil removes it.
func (s *Sim) FailDisk(fail func(op string) syscall.Errno) {
	if fail == nil {
		s.kernel.OnDisk(nil)
		return
	}
	s.kernel.OnDisk(func(op *selector.FileOp) syscall.Errno { return fail(op.Call.Verb()) })
}
