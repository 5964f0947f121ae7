package faults

import (
	"errors"
	"io"
	"slices"
	"testing/synctest"
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/tlsio"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/reactor"
)

const (
	// maxTurns is far more than any schedule's work takes.
	maxTurns = 20_000
	// acceptBackOff is the longest that a listener waits after running out of descriptors.
	acceptBackOff = 250 * time.Millisecond
	// selectorRetry is the longest that a loop goes without a selector.
	selectorRetry = time.Second
	holdLimit     = 64 << 10
)

// resting reports whether the last turn waited, and the next would too.
func (w *world) resting() bool {
	if !w.idle && w.nap == 0 || !w.alive() {
		return false
	}
	if w.concurrent {
		synctest.Wait()
	}
	return !w.stepper.Busy()
}

// calmDown turns the faults off and tames the handlers, until undo is called.
func (w *world) calmDown() (undo func()) {
	w.logf("calm")
	w.calm = true
	w.SetFaults(sim.Faults{})
	w.FailNewSelector(0, nil)
	w.FailSelect(0, nil)
	w.FailAttach(0, nil)
	if w.wedged == w.Selectors() {
		w.rebuild()
	}
	return func() {
		w.calm = false
		w.SetFaults(w.machine.Faults)
	}
}

// runOut turns until the loop would sleep, and reports whether it is still alive.
func (w *world) runOut() bool {
	retried := w.Now() + selectorRetry
	for turns := 0; w.alive() && w.failure == ""; turns++ {
		if turns == maxTurns {
			w.fail("the loop spins")
		}
		w.workerStepper.Turn(0)
		w.turn(selector.Forever)
		if w.nap > 0 && w.Now() < retried { // A short timeout can wake it thousands of times until then.
			turns = 0
		}
		w.Advance(w.nap)
		if !w.peersRead() && w.idle && w.resting() && !w.workerStepper.Busy() {
			return true
		}
	}
	return false
}

// checkProgress checks that, once the faults stop, the loop sleeps with nothing
// left undone. Only new traffic could otherwise dislodge it.
func (w *world) checkProgress() {
	defer w.calmDown()()
	heldBefore := make([]int, len(w.sessions))
	for i, s := range w.sessions {
		heldBefore[i] = s.held()
	}
	if !w.runOut() {
		return
	}
	// Each connection can use up the descriptors again.
	for rests := 0; rests < maxSessions && slices.ContainsFunc(w.sessions, (*session).awaitsAccept); rests++ {
		w.Advance(acceptBackOff)
		if !w.runOut() {
			return
		}
	}

	open, queued := 0, 0
	for i, s := range w.sessions {
		s.check(!s.awaitsAccept() || w.bufferBudget > 0, "a listener with room accepts (C20)")
		s.check(s.jobs == 0 && s.callsRun == s.callsGiven, "answers and calls arrive (C12, C23)")
		s.check(!s.senderWaits() || s.onLoop() && (s.stalled || s.broken() || s.handshaking), "Send waits only for a peer that is not reading (C12)")
		if !s.onLoop() {
			s.check(s.conn == nil || s.closed, "OnClose follows the descriptor's close (C1)")
			continue
		}
		open++
		if s.conn != nil {
			queued += s.conn.Queued()
		}
		if s.handshaking && !s.deaf && !s.closeAsked {
			s.check(s.stalled || s.peerGone, "a handshake ends when the peer does its part (C25)")
		} else if !s.handshaking {
			s.checkOutputProgress()
			s.checkInputProgress(heldBefore[i])
		}
	}
	for _, s := range w.udpSessions {
		queued += s.checkProgress()
	}
	if stats := w.loop.Stats(); stats.Connections != open || stats.QueuedOutput != queued {
		w.fail("Stats has %d connections and %d bytes queued, want %d and %d", stats.Connections, stats.QueuedOutput, open, queued)
	}
	if w.tasksOwed != 0 {
		w.fail("the loop sleeps on %d tasks", w.tasksOwed) // L5
	}
}

func (s *session) awaitsAccept() bool {
	l, w := s.listener, s.w
	if l == nil || s.takenUp || l.paused || l.Closed().IsDone() || w.troubled && s.peer.Released() {
		return false
	}
	limit, open := w.machine.MaxDescriptors, 0
	for _, other := range w.sessions {
		if other.listener == l && other.onLoop() {
			open++
		}
	}
	return (l.cfg.MaxConns == 0 || open < l.cfg.MaxConns) && (limit == 0 || w.Descriptors() < limit)
}

// held returns the unused input that the connection and its socket have taken.
func (s *session) held() int {
	if s.peer == nil {
		return 0
	}
	return s.sent - s.peer.Unacknowledged() - s.used
}

func (s *session) checkOutputProgress() {
	s.check(!s.aborted && !s.panicked && !s.overflowed, "an abort is followed by OnClose (C15)")
	s.check(!s.w.stopping || s.toldShutdown || s.closeAsked, "each connection gets OnShutdown (C18)")
	s.check(!s.dead() || s.conn != nil && s.used < s.sent && s.paused, "a dead peer is noticed, unless whole input waits (C29)")
	if s.stalled || s.broken() {
		return
	}
	s.check(s.direct.settled() && s.mail.settled() && s.conn.Queued() == 0, "output leaves without a flush (C7)")
	s.check(errors.Is(s.peerSaw, io.EOF) == (s.mute || s.closeAsked), "FIN follows the output when asked for (C14, C15)")
	s.check(s.mute || s.closeAsked || s.conn.Writable() && !s.drainOwed && !s.refused, "a drained connection gets OnDrain (C8)")
	s.check(!s.closeAsked || !s.peerSentFIN, "a close ends when the peer has (C14, C15)")
	for _, f := range s.flushes {
		s.check(f.IsDone(), "Sent completes once the output has left (C5)")
	}
}

func (s *session) checkInputProgress(heldBefore int) {
	switch m := s.w.machine; {
	case s.deaf || s.closeAsked || s.toldEOF || s.broken():
	case s.paused:
		slack := m.SocketBuffer + sim.MaxResults*m.BufferSize
		if s.secure != nil {
			slack += 2 * tlsio.MaxPlaintext
		}
		s.check(s.held() <= max(heldBefore, holdLimit)+slack, "a pause pushes back on the peer (C11)")
		if s.peer.Unacknowledged() > 0 {
			s.w.seen["pushed back on a paused peer"] = true
		}
	case s.stalled && s.cfg.WhenUnwritable == reactor.PauseReading && !s.conn.Writable():
	default:
		unused := s.sent - s.used
		s.check(unused == 0 || unused < s.need || s.declined == s.sent, "input is offered without new traffic (C2, C11)")
		s.check(unused <= s.cfg.MaxInput, "unused input is bounded (C3)")
		s.check(!s.peerEnded, "the peer's end leads to OnEOF (C13)")
	}
}

// checkTimeouts lets so long pass in silence that every timeout must have run out.
func (w *world) checkTimeouts() {
	defer w.calmDown()()
	for until := w.Now() + 5*time.Minute; w.runOut(); w.Advance(min(w.stepper.NextDeadline(), until) - w.Now()) {
		if w.Now() < until {
			continue
		}
		for _, s := range w.sessions {
			s.check(s.dial == nil || s.dial.IsDone(), "a dial ends by its timeout (C22)")
			s.check(!s.handshaking || !s.onLoop(), "a handshake ends by its timeout (C25)")
			if t := s.timeouts; s.conn != nil && !s.closed {
				s.check(!s.closeAsked, "a close ends by its timeout (C14)")
				s.check(!s.dead(), "a broken connection ends by its timeout (C28)")
				s.check(t.WriteStall == 0 || s.conn.Queued() == 0, "a stalled write times out (C17)")
				s.check(s.paused || t.Idle == 0 && (t.ReadIdle == 0 || s.toldEOF), "a silent connection times out (C17)")
			}
		}
		for _, s := range w.udpSessions {
			s.check(!s.closeAsked || s.closed, "a close ends by its timeout")
		}
		return
	}
}
