package faults

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// session is the model of one connection, and its handler.
type session struct {
	w        *world
	id       int
	cfg      reactor.ConnConfig
	conn     *reactor.Conn // Nil until OnOpen.
	listener *listener
	server   *sim.Server
	dial     *tasks.Future[reactor.Handle]
	cancel   func() // Of the dial's context.
	takenUp  bool

	// The peer.
	peer                *sim.Peer
	input               []byte // All that it could send.
	sent                int
	writes              []peerWrite
	stalled             bool
	peerEnded, peerGone bool
	peerClosed          bool  // It is gone, with a FIN if it had read everything.
	peerSentFIN         bool  // Under TLS, close_notify ends the stream without it.
	peerSaw             error // How the output ended.

	// TLS.
	secure         *securePeer
	clearLeft      int // Output that is still due in clear.
	handshaking    bool
	handshakeSince time.Duration
	truncated      bool // The peer ended without close_notify.

	// Input.
	used, offered int
	declined      int // The end of the input that OnData last used none of.
	need          int
	paused        bool
	heldBack      bool // By a pause or a Need, at some time.

	// Output.
	direct, mail ledger
	flushes      []interface{ IsDone() bool }
	drainOwed    bool
	refused      bool // By the Handle, since the last OnDrain.
	usedHandle   bool
	usedFile     bool
	sender       *sender
	callsGiven   int
	callsRun     int

	// Offloaded work.
	jobs, orderedGiven, orderedAnswered int

	// Time.
	timeouts      reactor.Timeouts
	timeoutsSince time.Duration
	heardAt       time.Duration // No later than the connection's own reckoning.
	emptyAt       time.Duration // When nothing was last seen to be queued.
	timeoutWasDue bool

	// The end.
	toldEOF, toldShutdown bool
	deaf                  bool // No more OnData or OnEOF may come.
	mute                  bool // Writes must be refused.
	closeAsked            bool // An orderly close is under way.
	aborted, panicked     bool
	overflowed, cutShort  bool
	leftToKernel          bool // The descriptor was closed with output unacknowledged.
	talkedOn              bool // The peer's input met a closed socket, which resets it.
	closed                bool
	err                   error
}

func (w *world) newSession(cfg reactor.ConnConfig) *session {
	s := &session{w: w, id: len(w.sessions), cfg: cfg, input: w.tape.plain[w.IntN(tapeSize/2):]}
	w.sessions = append(w.sessions, s)
	return s
}

func (s *session) meet(peer *sim.Peer) { s.peer, s.w.byPeer[*peer] = peer, s }

func (s *session) takeUp() {
	s.takenUp = true
	if s.cfg.TLS != nil {
		s.beginTLS(s.cfg.TLS)
	}
}

// onLoop reports whether the loop holds the connection, opened or not.
func (s *session) onLoop() bool { return s.takenUp && !s.peer.Released() }

func (s *session) hasGoroutine() bool { return s.sender != nil || s.handshaking && s.onLoop() }

func (s *session) logf(format string, args ...any) {
	if s.w.traced {
		s.w.logf("#%d %s", s.id, fmt.Sprintf(format, args...))
	}
}

// check fails the schedule unless ok. The rule says what should have been.
func (s *session) check(ok bool, rule string) {
	if !ok {
		s.w.fail("connection #%d: %s", s.id, rule)
	}
}

// broken reports whether the network or the peer has given the kernel cause for errors.
func (s *session) broken() bool { return s.peerGone || s.peer.Severed() }

// dead reports whether the loop's socket failed before both of its streams had ended.
func (s *session) dead() bool { return s.peer.Failed() && (!s.mute || !s.peerSentFIN) }

// callback runs fn as one of the connection's callbacks, and then does as it likes.
func (s *session) callback(name string, fn func()) {
	s.w.exclusively(name, func() {
		s.logf("%s", name)
		s.w.seen[name] = true
		fn()
		s.improvise()
		switch w := s.w; {
		case w.calm:
		case w.chance(w.restless / 50):
			s.logf("panics")
			s.panicked, s.deaf, s.mute = true, true, true
			panic(errPanic)
		case w.chance(w.restless / 400):
			s.logf("calls Goexit")
			w.died, w.seen["loop died"] = true, true
			runtime.Goexit()
		}
	})
}

// event is callback for those that lie between OnOpen and OnClose (C1).
func (s *session) event(name string, fn func()) {
	s.check(s.conn != nil && !s.closed, name+" comes between OnOpen and OnClose (C1)")
	s.callback(name, fn)
}

func (s *session) OnOpen(c *reactor.Conn) {
	s.check(s.conn == nil, "OnOpen comes once (C1)")
	s.conn = c
	if s.dial != nil {
		s.check(!s.dial.IsDone(), "a dial that has ended calls no callback (C22)")
	}
	s.handshaking = false
	s.timeouts, s.timeoutsSince, s.emptyAt = s.cfg.Timeouts, s.w.Now(), s.w.Now()
	s.event("OnOpen", func() {
		if !s.w.calm && s.w.chance(0.3) {
			s.act()
			s.startTLS()
		}
	})
}

func (s *session) checkInput(in []byte) {
	s.check(!s.deaf && !s.toldEOF, "input stops at Close, Abort and OnEOF (C2, C13)")
	s.check(!s.handshaking, "input stops for a handshake (C26)")
	s.check(!s.paused, "input stops at PauseRead (C11)")
	s.check(s.jobs < s.cfg.MaxOffloads, "input stops at MaxOffloads (C23)")
	s.check(s.cfg.WhenUnwritable == reactor.KeepReading || s.mute || s.broken() || s.conn.Writable(), "input stops while unwritable (C9)")
	end := s.used + len(in)
	s.check(end >= s.offered && end <= s.sent && bytes.Equal(in, s.input[s.used:end]), "the input is the peer's unused bytes (C2)")
	s.offered = end
	for len(s.writes) > 0 && s.writes[0].from < end {
		s.heardAt, s.writes = max(s.heardAt, s.writes[0].at), s.writes[1:]
	}
}

func (s *session) OnData(_ *reactor.Conn, in []byte) (used int) {
	w := s.w
	s.event("OnData", func() {
		s.checkInput(in)
		s.check(len(in) > 0 && len(in) >= s.need, "OnData waits for what is needed (C2)")
		s.need, used = 0, len(in)
		if !w.calm && len(in) > 0 {
			used = pick(w, 0, w.upTo(used), w.IntN(used), used, used)
		}
		s.used += used
		if used == 0 {
			s.declined = s.offered
		}
		s.logf("uses %d of %d", used, len(in))
		if s.id%2 == 0 && used > 0 {
			s.write("echo", s.input[s.used-used:s.used], func([]byte) error { _, err := s.conn.Write(in[:used]); return err })
		}
		clear(in[:used])
	})
	return used
}

func (s *session) OnEOF(c *reactor.Conn, rest []byte) {
	s.event("OnEOF", func() {
		s.checkInput(rest)
		s.check((s.peerEnded || s.peerClosed) && s.offered == s.sent && !s.truncated, "OnEOF follows all of the peer's data, and no reset (C13, C28)")
		s.toldEOF, s.closeAsked = true, s.closeAsked || s.mute
		if s.w.chance(0.6) {
			s.logf("finishes")
			s.deaf, s.closeAsked, s.cutShort = true, true, s.cutShort || len(rest) > 0
			reactor.BaseHandler{}.OnEOF(c, rest)
		}
	})
}

func (s *session) OnDrain(c *reactor.Conn) {
	s.event("OnDrain", func() {
		s.check(c.Writable() && (s.usedHandle || c.Queued() < s.cfg.LowWater), "OnDrain comes below LowWater (C8)")
		s.check(s.drainOwed || s.usedHandle, "OnDrain follows a spell of being unwritable (C8)")
		s.drainOwed, s.refused = false, false
	})
}

func (s *session) OnShutdown(c *reactor.Conn) {
	s.event("OnShutdown", func() {
		s.check((s.w.stopping || s.w.died) && !s.toldShutdown, "OnShutdown comes once, after Shutdown (C18)")
		s.toldShutdown = true
		if s.w.chance(0.8) {
			s.logf("finishes")
			s.deaf, s.closeAsked = true, true
			reactor.BaseHandler{}.OnShutdown(c)
		}
	})
}

func (s *session) OnClose(c *reactor.Conn, err error) {
	s.event("OnClose", func() {
		s.logf("closed: %v", err)
		s.checkLastInput(err)
		s.closed, s.err, s.deaf, s.mute = true, err, true, true
		if s.listener != nil {
			s.listener.open--
		}
		kind, justified := s.explain(err)
		s.w.seen["closed: "+kind] = true
		s.check(justified, fmt.Sprintf("nothing justifies OnClose(%v) (C5)", err))
		s.check(s.peer.Released(), "OnClose follows the descriptor's close (C1)")
		s.check(c.Context().Err() != nil, "the context ends with the connection (C23)")
	})
}

// checkLastInput checks that the network's failure has cost the handler nothing that arrived.
func (s *session) checkLastInput(err error) {
	gaveUp := s.deaf || s.closeAsked || s.timeoutWasDue || s.sent-s.used > s.cfg.MaxInput || s.w.troubled || s.w.stopping || s.w.died ||
		s.w.bufferBudget > 0
	if !isReset(err) || s.toldEOF || s.handshaking || gaveUp {
		return
	}
	unused := s.conn.Unused()
	end := s.used + len(unused)
	s.check(bytes.Equal(unused, s.input[s.used:end]), "Unused is the input that was not used (C28)")
	s.check(s.peer.Untaken() == 0, "a broken socket is read to its end (C28)")
	s.check(s.secure != nil || end == s.peer.Delivered(), "all that arrived is offered, or left for Unused (C28)")
	s.check(s.heldBack || end == s.offered, "only a pause keeps input from OnData (C28)")
	if len(unused) > 0 {
		s.w.seen["input left after a reset"] = true
	}
}

// explain names the kind of ending, and tells whether the schedule gave cause for it.
func (s *session) explain(err error) (kind string, justified bool) {
	w, is := s.w, func(target error) bool { return errors.Is(err, target) }
	switch {
	case err == nil:
		return "orderly", s.closeAsked && !s.overflowed && !s.cutShort
	case is(errAbort):
		return "abort", s.aborted
	case is(tasks.ErrLoopDied):
		return "loop died", w.died
	case is(tasks.ErrPanic):
		return "panic", s.panicked
	case is(tasks.ErrShutdown):
		return "shutdown timeout", w.died || w.stopping && w.Now() >= w.stopBy
	case is(os.ErrDeadlineExceeded):
		return "timeout", s.timeoutWasDue
	case is(io.ErrUnexpectedEOF), is(reactor.ErrHandshake) && is(io.EOF):
		return "cut short", s.cutShort || s.secure != nil && (s.truncated || s.peerEnded && s.handshaking || s.broken())
	case is(reactor.ErrBufferBudget):
		return "over budget", w.bufferBudget > 0
	case is(reactor.ErrInputFull):
		return "input full", s.sent-s.used > s.cfg.MaxInput
	case is(reactor.ErrOutputFull):
		return "output full", s.overflowed || s.usedHandle
	case is(registry.ErrUnsettled), is(errInjected):
		return "unsettled", w.troubled
	}
	return "reset", s.broken() && isReset(err)
}

func isReset(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.ECONNRESET || errno == syscall.EPIPE || errno == syscall.ETIMEDOUT
}

// mayTimeOut reports whether a timeout could have run out by now (C14, C17).
func (s *session) mayTimeOut() bool {
	now, t := s.w.Now(), s.timeouts
	over := func(limit, since time.Duration) bool { return limit > 0 && now-since >= limit }
	heard, listening := max(s.heardAt, s.timeoutsSince), !s.paused && s.jobs < s.cfg.MaxOffloads && !s.deaf
	return listening && (over(t.ReadIdle, heard) && !s.toldEOF || over(t.Idle, heard)) ||
		s.handshaking && over(handshakeTimeout, s.handshakeSince) ||
		over(t.WriteStall, s.emptyAt) || s.closeAsked && over(s.cfg.CloseTimeout, s.emptyAt)
}
