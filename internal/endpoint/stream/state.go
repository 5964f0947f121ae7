package stream

// state is all that decides what a connection does next. It has four independent parts: the
// phase, the progress of the input, that of the output, and the pauses. The first three only
// move forward, each through one function of this file, except that Unread can make OnEOF due
// again. invariants.go relates the parts.
type state struct {
	phase  phase
	input  inputProgress
	output outputProgress
	pauses pauses

	opened   bool // It has been in phaseOpen, so the handler is owed OnClose.
	flushing bool // The callback under way is part of a flush, or one follows it at once.

	// input.go: offering input to the handler.
	unoffered bool // The handler has not turned down the held input, so it is due an offer.
	offering  offering

	// output.go: backpressure.
	drain               drainReason
	pauseWhenUnwritable bool

	// failure.go and hangup.go: what is known of the peer.
	inputCut      bool // The connection failed before the peer had finished, so there is no EOF.
	failurePoll   failurePoll
	inGracePeriod bool // The peer is gone, and a timer will end the connection.
}

// phase is where a connection is in its life. It only moves down.
//
//	starting ──────────────────────────────────┐
//	   │ OnOpen                                │
//	open ─────────────┐ ───────────────────────┤
//	   │ Finish       │                        │
//	draining ─────────┤ Close, or both ways    │ Abort, a panic,
//	   │ Finish       │ have ended, or the     │ a timeout, or
//	finishing ────────┤ work is done           │ a failure
//	   ┌──────────────┘                        │
//	closing, or else detaching ────────────────┤
//	   │ all is sent, and the peer is done     │
//	closed ◄───────────────────────────────────┘
//	   │ nothing is in flight
//	released: OnClose
type phase uint8

const (
	// The handler has not heard of it. It stays here while prefaces and a first TLS handshake
	// run. A preface can end it in any way that a handler can, and then it is never opened.
	phaseStarting phase = iota
	// The handler gets input.
	phaseOpen
	// The default OnEOF or OnShutdown has run. Input is discarded, and it closes once
	// offloaded work is answered and no OnDrain is due.
	phaseDraining
	// CloseWithError was called. This is draining that does not wait for OnDrain.
	phaseFinishing
	// Writes are refused. It sends what is queued and FIN, and waits for the peer (C14).
	phaseClosing
	// Detach was called. This is closing that sends no FIN, and keeps the input (C33).
	phaseDetaching
	// It is done with the socket, and waits for the selector to finish what is in flight.
	phaseClosed
	// The descriptor is closed, and OnClose is under way or over.
	phaseReleased
)

// inputProgress is how far the peer's stream has come.
type inputProgress uint8

const (
	inputOpen inputProgress = iota
	// The receive has ended without an error, but the send in flight may have taken one.
	inputEndPending
	// No more will arrive. Some may still be held for the handler.
	inputEnded
	// OnEOF has been called.
	inputEOFDelivered
)

// outputProgress is how far our stream has come.
type outputProgress uint8

const (
	outputOpen outputProgress = iota
	// Writes are refused. What is queued is still sent, and then FIN.
	outputEnding
	// FIN is sent.
	outputEnded
	// The socket has failed, at any of the above. Nothing more can leave, but input is
	// still delivered (C28).
	outputFailed
)

// pauses is the set of reasons for which the handler gets no input. None lifts another.
type pauses uint8

const (
	pausedByUser      pauses = 1 << iota // PauseRead (C11).
	pausedByHolds                        // HoldRead (C11).
	pausedByOutput                       // The connection is unwritable (C9).
	pausedByJobs                         // MaxOffloads calls are unanswered (C23).
	pausedByHandshake                    // The input belongs to a TLS handshake or a preface (C25, C26, C31).
	pausedByRelay                        // The relay's other connection has no room (C38).
)

// offering tells whether OnData is under way.
type offering uint8

const (
	notOffering offering = iota
	inOnData
	handlerReplaced // OnData is under way, and has called SetHandler.
)

// drainReason is why OnDrain is due. A later one includes those before it.
type drainReason uint8

const (
	noDrainDue  drainReason = iota
	sendRefused             // A send through the Handle was turned away.
	unwritable              // The output is above its watermarks (C8).
)

// failurePoll is the state of the poll that stands in for a receive (C29).
type failurePoll uint8

const (
	notPolling failurePoll = iota // A poll in flight is a file's, which waits for room.
	pollsForFailure
	pollsForInput // A relay is splicing. This too ends at a failure.
	hungUp        // It has fired: no more input can reach the socket.
)

func (s *state) pausedBy(p pauses) bool { return s.pauses&p != 0 }
func (s *state) handshaking() bool      { return s.pausedBy(pausedByHandshake) }
func (s *state) deliversInput() bool    { return s.pauses == 0 && s.phase <= phaseOpen }
func (s *state) discardsInput() bool    { return s.phase >= phaseDraining }
func (s *state) refusesWrites() bool    { return s.output != outputOpen }
func (s *state) drainDue() bool         { return s.drain != noDrainDue }
func (s *state) closingOrLater() bool   { return s.phase >= phaseClosing }
func (s *state) detaching() bool        { return s.phase == phaseDetaching }
func (s *state) pollsPeer() bool {
	return s.failurePoll == pollsForFailure || s.failurePoll == pollsForInput
}
func (s *state) closed() bool { return s.phase >= phaseClosed }

// Released reports whether OnClose is under way or over.
func (c *Conn) Released() bool { return c.phase == phaseReleased }

// Ending reports whether the handler would get no more input.
func (c *Conn) Ending() bool { return c.discardsInput() }

// awaitsDrain reports whether only a handler that may write more in OnDrain keeps it from closing.
func (s *state) awaitsDrain() bool {
	return s.phase == phaseDraining && s.drainDue() && !s.refusesWrites()
}

// leadsTo reports whether the diagram has a way from p to a later phase.
func (p phase) leadsTo(next phase) bool {
	switch next {
	case phaseDetaching:
		return p <= phaseOpen
	case phaseReleased:
		return p == phaseClosed
	}
	return true
}

// advancePhase does nothing if the connection has come that far already.
func (c *Conn) advancePhase(next phase) {
	previous := c.phase
	if next <= previous {
		return
	}
	if c.site.CheckInvariants {
		c.require(previous.leadsTo(next), "the phase follows the diagram")
	}
	c.phase = next
	switch next {
	case phaseOpen:
		c.opened = true
		return
	case phaseClosed:
		c.entry.Close()
	}
	if previous < phaseClosing && next >= phaseClosing {
		c.advanceOutput(outputEnding)
	}
	c.needFlush()
}

func (c *Conn) advanceInput(next inputProgress) { c.input = max(c.input, next) }

func (c *Conn) advanceOutput(next outputProgress) {
	c.output = max(c.output, next)
	if next != outputEnded { // Sending FIN changes nothing for writers, and leaves nothing to flush.
		c.restrictMailbox()
		c.needFlush()
	}
}
