package executor

import (
	"time"

	"github.com/ringloop/ringloop/internal/deadline"
)

// stallGrace is how long a loop may be away from its selector before that is a stall.
const stallGrace = 100 * time.Millisecond

// stall adds up the time for which a loop could not look at its sockets.
type stall struct {
	total time.Duration
	from  time.Duration // When time starts to count, unless a select comes first.
}

// Stalled returns for how long, in all, an I/O loop could not look at its sockets. Of
// each absence from its selector, the present one included, all beyond 100 ms counts.
// The result never falls. Loop only.
func (c *Core) Stalled() time.Duration { return c.StalledAt(c.Now()) }

// StalledAt is Stalled for a caller that has just read the clock. Loop only.
func (c *Core) StalledAt(now time.Duration) time.Duration {
	s := &c.stall
	if now > s.from {
		s.total, s.from = s.total+now-s.from, now
	}
	return s.total
}

// Selected notes a select that has returned. If that was after its deadline, as in a
// process that was stopped, the deadline is its end. Loop only.
func (c *Core) Selected(start, end time.Duration) {
	c.StalledAt(start)
	c.stall.from = deadline.After(end, stallGrace)
}
