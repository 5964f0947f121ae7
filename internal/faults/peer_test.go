package faults

import (
	"errors"
	"syscall"
	"time"
)

// peerWrite tells when the input from some position on was written.
type peerWrite struct {
	from int
	at   time.Duration
}

func (s *session) peerWrites() {
	n, _ := s.peer.Write(s.input[s.sent:min(s.sent+s.w.size(), len(s.input))])
	if n > 0 {
		s.logf("peer writes %d", n)
		s.writes = append(s.writes, peerWrite{s.sent, s.w.Now()})
		s.sent += n
	}
}

// peerReads takes up to limit bytes, and reports whether there were any.
func (s *session) peerReads(limit int) bool {
	if s.peer == nil || s.peerGone || s.peerSaw != nil {
		return false
	}
	p := s.w.tape.scratch[:limit]
	n, err := s.peer.Read(p)
	if errors.Is(err, syscall.EAGAIN) {
		return false
	}
	s.logf("peer reads %d: %v", n, err)
	s.peerSaw = err
	for p = p[:n]; len(p) > 0; {
		owed := &s.direct
		if p[0]&mailed != 0 {
			owed = &s.mail
		}
		rest := owed.pay(p)
		if len(rest) == len(p) {
			s.check(false, "the peer gets what was written, in order (C7, C12)")
			break
		}
		p = rest
	}
	return n > 0
}

// peersRead lets each peer take all that has reached it.
func (w *world) peersRead() (moved bool) {
	for _, s := range w.sessions {
		for s.peerReads(w.machine.SocketBuffer) {
			moved = true
		}
	}
	return moved
}

func (s *session) peerToggles() {
	s.logf("peer stalled: %t", !s.stalled)
	if s.stalled = !s.stalled; s.stalled {
		s.peer.Stall()
	} else {
		s.peer.Resume()
	}
}

func (s *session) peerHalfCloses() {
	s.logf("peer half-closes")
	s.peerEnded = true
	s.peer.CloseWrite()
}

func (s *session) peerLeaves(how string, leave func()) {
	s.logf("peer %s", how)
	s.peerGone = true
	leave()
}
