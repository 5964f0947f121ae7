package portable

import (
	"runtime"
	"slices"
	"time"

	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/selector"
)

// A loop is locked to its thread, so input that wakes it by way of a goroutine costs several
// thread switches. A peer that has just spoken often speaks again sooner than that. So the
// last few sockets to have had input are warm: they get no goroutine, and Select checks them
// itself, until it has had nothing to do for spinTime.
const (
	maxWarm  = 16
	spinTime = 100 * time.Microsecond
	// maxSpinChecks also ends a spin, since on Windows the clock can stand still for 16 ms.
	maxSpinChecks = 512
)

// keepWarm is for a socket whose Receive has emptied it.
func (s *netSelector) keepWarm(a *attachment) {
	if len(s.warm) == maxWarm {
		s.warm[0].cool()
		s.warm = slices.Delete(s.warm, 0, 1)
	}
	s.warm = append(s.warm, a)
}

// cool leaves the waiting to a goroutine.
func (a *attachment) cool() {
	if a.waiting&selector.Receive != 0 {
		a.await(selector.Readable)
	}
}

// checkWarm schedules the warm sockets that have input, and reports whether there were any.
func (s *netSelector) checkWarm() (found bool) {
	s.warm = slices.DeleteFunc(s.warm, func(a *attachment) bool {
		if a.waiting&selector.Receive == 0 {
			return true
		}
		s.counters.Calls++
		if poll(a.handle, selector.Readable) == 0 {
			return false
		}
		a.schedule()
		found = true
		return true
	})
	return found
}

// spin reports whether a warm socket has had input. If not, none is warm any more.
func (s *netSelector) spin(timeout time.Duration) (found bool) {
	limit := spinTime
	switch {
	case len(s.warm) == 0:
		return false
	case runtime.GOMAXPROCS(0) == 1: // It would only hold up a peer in this process.
		limit = 0
	case timeout != selector.Forever:
		limit = min(limit, timeout)
	}
	end := system.Now() + limit
	for checks := 0; len(s.warm) > 0 && checks < maxSpinChecks && system.Now() < end; checks += len(s.warm) {
		if s.checkWarm() {
			return true
		}
		if len(s.wakeup)+len(s.news) > 0 {
			break
		}
	}
	for _, a := range s.warm {
		a.cool()
	}
	s.warm = slices.Delete(s.warm, 0, len(s.warm))
	return false
}
