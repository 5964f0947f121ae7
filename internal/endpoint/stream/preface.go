package stream

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"reflect"
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/tlsio"
	"github.com/ringloop/ringloop/timer"
)

var errPrefaceFull = fmt.Errorf("%w: %d bytes", ErrInputFull, holdLimit)

// prefaceStage shows a starting connection's raw input to the user's prefaces, one after
// another (C31). Input and output are in clear, and the input waits in Conn.in.
type prefaceStage struct {
	stage // inClear.
	c     *Conn
	step  int // The preface that has its turn.

	timeout *timer.Timer
	due     time.Duration // On the attentive clock.

	// What follows, which StartTLS can change.
	tls  *tls.Config
	then func()
}

func (c *Conn) beginPreface() {
	core, limit := c.site.core, c.site.HandshakeTimeout
	s := &prefaceStage{stage: (*inClear)(c), c: c, due: after(core.AttentiveNow(), limit), tls: c.site.TLS}
	s.timeout = core.AfterFunc(limit, s.checkTimeout)
	c.ensureExtras().stage = s
	c.pauses |= pausedByHandshake
	c.offerAgain()
}

// InPreface reports whether a preface has yet to finish.
func (c *Conn) InPreface() bool {
	_, ok := c.stage().(*prefaceStage)
	return ok
}

func (s *prefaceStage) paused() bool          { return s.c.pausedBy(^pausedByHandshake) }
func (s *prefaceStage) handshakeBacklog() int { return s.c.in.Len() }

func (s *prefaceStage) continueHandshake() {
	c := s.c
	c.deliverDrain() // It may end a pause, and the flush would come to it too late.
	for c.phase == phaseStarting && s.step < c.site.Prefaces && c.unoffered && !s.paused() && c.in.Len() >= c.need {
		s.offer()
	}
	switch {
	case c.phase != phaseStarting:
	case s.step == c.site.Prefaces:
		s.finish()
	case c.input >= inputEnded && (!s.paused() || c.output == outputFailed):
		_ = c.Finish(tlsio.ErrCut, JobsOnly)
	case s.paused():
	case c.in.Len() >= holdLimit:
		c.Abort(errPrefaceFull)
	default:
		c.unoffered = false
		c.enforceMaxInput()
	}
}

func (s *prefaceStage) offer() {
	c, in := s.c, s.c.in.Bytes()
	c.need = 0
	used, done := c.events.Preface(s.step, in)
	if used < 0 || used > len(in) {
		c.ReportAndAbort(fmt.Errorf("ringloop: a Preface returned %d for %d bytes of input", used, len(in)))
		return
	}
	c.in.Discard(&c.site.pool, used)
	c.unoffered = done || used > 0 && c.in.Len() > 0
	if done {
		s.step, c.need = s.step+1, 0
	}
}

func (s *prefaceStage) finish() {
	c := s.c
	if s.tls != nil && c.refusesWrites() && c.output != outputFailed {
		c.ReportAndAbort(errors.New("ringloop: TLS cannot follow a Preface that has called CloseWrite"))
		return
	}
	s.abandonHandshake()
	c.extras.stage = nil
	if reflect.ValueOf(c.extras).Elem().IsZero() { // A preface leaves no cost behind.
		c.extras = nil
	}
	c.secureOrOpen(s.tls, s.then)
}

func (s *prefaceStage) abandonHandshake() {
	s.timeout.Stop()
	s.c.pauses &^= pausedByHandshake
}

func (s *prefaceStage) checkTimeout() {
	c := s.c
	if left := s.due - c.site.core.AttentiveNow(); left > 0 {
		s.timeout.Reset(left)
	} else {
		c.Abort(fmt.Errorf("not done after %v: %w", c.site.HandshakeTimeout, os.ErrDeadlineExceeded))
	}
}

func (s *prefaceStage) release(bool) {
	s.timeout.Stop()
	err := s.c.endError()
	if s.c.site.Dialled { // Even a Close fails a dial, whose caller needs to know where.
		err = s.c.cause()
	}
	if err != nil && !errors.Is(err, ErrDetached) {
		s.c.setEndError(fmt.Errorf("%w: %w", ErrPreface, err))
	}
}
