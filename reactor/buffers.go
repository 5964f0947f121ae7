package reactor

import (
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/buffer"
)

const (
	// minSpare is the least memory that a loop wakes to give back.
	minSpare = 1 << 20
	// quietFor is how long a loop must first have needed at most half of its peak.
	quietFor = 10 * time.Second
)

// spareBuffers is how a loop notices that a burst is over (C37).
type spareBuffers struct {
	peak     int  // The most that the loop has held since it last gave memory back.
	recent   int  // The most since it began to watch.
	watching bool // A timer will look at recent.
	kept     bool // Nothing is given back, since that timer would disturb a simulated clock.
}

// buffered returns all that the loop holds.
func (l *Loop) buffered() int {
	return l.streams.Buffered() + l.datagrams.Buffered + int(l.streams.HeldOutside.Load())
}

// settleBuffers ends a turn.
func (l *Loop) settleBuffers() {
	if account := l.streams.Budget; account != nil {
		account.Settle()
	}
	s, held := &l.spare, l.buffered()
	most := held + l.streams.Pool().TakeFall()
	s.peak, s.recent = max(s.peak, most), max(s.recent, most)
	if !s.watching && s.worthGivingBack(held) {
		s.watching, s.recent = true, held
		l.core.AfterFunc(quietFor, l.giveBuffersBack)
	}
}

func (s *spareBuffers) worthGivingBack(needed int) bool {
	return s.peak-needed >= max(minSpare, needed) && !s.kept
}

func (l *Loop) giveBuffersBack() {
	s := &l.spare
	s.watching = false
	if s.worthGivingBack(s.recent) {
		l.streams.Pool().Trim()
		buffer.LetGo(s.peak - s.recent)
		s.peak = s.recent
	}
}

// timers returns how many of the core's timers Stats leaves out.
func (s *spareBuffers) timers() int {
	if s.watching {
		return 1
	}
	return 0
}
