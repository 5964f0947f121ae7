package stream

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/ringloop/ringloop/internal/endpoint/buffer"
	"github.com/ringloop/ringloop/internal/endpoint/tlsio"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/selector"
)

// sealAhead is how much output is encrypted at a time. Output waits as plaintext,
// so that limits, files and Sent work as they do without TLS.
const sealAhead = 8 * tlsio.MaxPlaintext

// tlsStage encrypts and decrypts a connection's records (C25, C26).
type tlsStage struct {
	c         *Conn
	session   *tlsio.Session
	handshake *handshake // Nil once it is over.

	ciphertext buffer.Queue // It has not reached the kernel.
	sealed     int          // The size of the plaintext that it stands for.
	fromQueue  int          // The part of that which did not come from files (C10).
	clearUntil int64        // Output before this position was written before StartTLS.

	countedInput int32 // Its part of Shared.handshakeInput.

	gotCloseNotify, sealedCloseNotify bool
}

// StartTLS upgrades the connection, and calls then if that works.
func (c *Conn) StartTLS(cfg *tls.Config, then func()) {
	switch {
	case c.closingOrLater():
	case c.output == outputFailed: // The input that is left came in clear, and must not be delivered.
		c.Abort(c.endError())
	case c.Relayed():
		c.ReportAndAbort(fmt.Errorf("ringloop: StartTLS: %w", errRelayed))
	case cfg == nil || !c.stage().transparent() || c.refusesWrites():
		c.ReportAndAbort(errors.New("ringloop: StartTLS needs a tls.Config, and a connection that is open and in clear"))
	case c.InPreface():
		s := c.stage().(*prefaceStage)
		s.tls, s.then = cfg, then
	default:
		c.beginTLS(cfg, then)
	}
}

// TLS returns the state of an established session.
func (c *Conn) TLS() (state tls.ConnectionState, ok bool) {
	s, ok := c.stage().(*tlsStage)
	if !ok || c.handshaking() {
		return state, false
	}
	return s.session.State(), true
}

func (c *Conn) beginTLS(cfg *tls.Config, then func()) {
	s := &tlsStage{c: c, clearUntil: c.written}
	s.session = tlsio.New(cfg, c.site.Dialled, s, c.events.Addresses())
	s.handshake = newHandshake(s, then)
	c.ensureExtras().stage = s
	c.need = 0
	c.pauses |= pausedByHandshake
	c.needCallbacks()
}

func (*tlsStage) transparent() bool { return false }
func (s *tlsStage) heldOutput() int { return s.fromQueue }

func (s *tlsStage) footprint() int {
	ciphertext, _, _ := s.ciphertext.Footprint()
	return ciphertext + s.session.InputFootprint()
}

// countInput follows a change in what the handshake holds. A closing connection counts
// none, since it may drop this stage without releasing it.
func (s *tlsStage) countInput() {
	held := 0
	if c := s.c; c.handshaking() && !c.closingOrLater() {
		held = s.session.InputFootprint()
	}
	s.c.site.handshakeInput += held - int(s.countedInput)
	s.countedInput = int32(held)
}

func (s *tlsStage) receive(data []byte) {
	switch c := s.c; {
	case c.handshaking():
		s.handshake.feed(data)
		s.countInput()
	case !c.closingOrLater() && c.input < inputEnded:
		s.session.Supply(data)
		s.decrypt()
	}
}

// decrypt opens every whole record, paused or not, so that none is left inside
// crypto/tls with no traffic to bring it out.
func (s *tlsStage) decrypt() {
	for s.session.Pending() && !s.c.closed() {
		s.openRecord()
	}
}

func (s *tlsStage) openRecord() {
	c, plaintext := s.c, s.c.site.plaintextScratch()
	n, err := s.session.Open(plaintext)
	if n > 0 {
		c.deliver(plaintext[:n])
		race.Poison(plaintext[:n])
	}
	switch {
	case err == io.EOF:
		s.gotCloseNotify, c.inputCut = true, false
		c.advanceInput(inputEnded)
	case err != nil:
		s.recordFailed(fmt.Errorf("ringloop: TLS: %w", err))
	case s.ciphertext.Len() > c.site.MaxOutput+2*sealAhead: // Key updates, from a peer that never reads.
		c.Abort(c.site.outputFull())
	}
}

// recordFailed takes the peer's alert, or a damaged record. Those before it are good, and
// are still delivered.
func (s *tlsStage) recordFailed(err error) {
	if c := s.c; !c.closed() {
		s.sendAlert()
		c.inputCut = true
		c.advanceInput(inputEnded)
		c.setEndError(err) // An alert says more than a reset that was noticed first.
		c.failOutput(err)
	}
}

// sendAlert has one try at telling the peer why the connection ends. If that cannot
// leave, the peer gets a reset, or it might take what it has for the whole stream.
func (s *tlsStage) sendAlert() {
	c := s.c
	if !s.sendsInClear() && s.ciphertext.Len() > 0 && !c.entry.InFlight(selector.Send) {
		_ = s.writeNow()
	}
	if s.sendsInClear() || s.ciphertext.Len() > 0 {
		_ = c.site.system.ResetOnClose(c.entry.FD())
	}
}

func (s *tlsStage) truncation() error {
	if s.gotCloseNotify {
		return nil
	}
	return errTruncated
}

// endOutput sends close_notify at once if nothing is ahead of it, so that a program
// may exit as soon as the loop has seen its Close.
func (s *tlsStage) endOutput() {
	s.countInput()
	if c := s.c; !c.handshaking() && c.Queued() == 0 {
		c.transmit()
	}
}

func (s *tlsStage) outputDone() bool   { return s.sealedCloseNotify && s.ciphertext.Len() == 0 }
func (s *tlsStage) sendsInClear() bool { return s.c.sent < s.clearUntil }

func (s *tlsStage) transmit() {
	c := s.c
	s.countInput() // The handshake asks for a flush whenever it has read all.
	if s.sendsInClear() {
		c.transmitInClear(min(maxSend, s.clearUntil-c.sent))
		return
	}
	if !c.handshaking() && s.sealed == 0 {
		if err := s.seal(); err != nil {
			c.Abort(fmt.Errorf("ringloop: TLS: %w", err))
		}
	}
	onlyCloseNotify := s.sealedCloseNotify && s.sealed == 0 && s.ciphertext.Len() > 0
	if onlyCloseNotify && !c.closed() {
		switch err := s.writeNow(); {
		case err == nil || errors.Is(err, syscall.EAGAIN):
		case s.gotCloseNotify: // A peer need not wait for the answer to its close_notify.
			s.ciphertext.Release(&c.site.pool, true)
		default:
			c.socketFailed(err)
			return
		}
	}
	c.send(s.ciphertext.Front(c.site.vector[:0], maxSend))
}

// writeNow sends as much ciphertext as the socket takes at once.
func (s *tlsStage) writeNow() error {
	c := s.c
	bufs := s.ciphertext.Front(c.site.vector[:0], maxSend)
	n, err := c.entry.Write(bufs)
	clear(bufs)
	s.ciphertext.Discard(&c.site.pool, n)
	c.site.bytesWritten += uint64(n)
	return err
}

// seal encrypts up to sealAhead of the output, and close_notify after the last of it.
func (s *tlsStage) seal() error {
	c := s.c
	for s.sealed < min(c.queued(), sealAhead) && !c.closed() {
		p, fromQueue := s.nextPlaintext()
		if len(p) == 0 {
			break
		}
		if err := s.session.Seal(p); err != nil {
			return err
		}
		s.sealed += len(p)
		if fromQueue {
			s.fromQueue += len(p)
			c.out.Discard(&c.site.pool, len(p))
		}
	}
	if c.refusesWrites() && !s.sealedCloseNotify && c.Queued() == s.sealed && !c.closed() {
		err := s.session.SealEnd()
		s.sealedCloseNotify = true
		return err
	}
	return nil
}

// nextPlaintext returns the first piece of output that is not yet sealed.
func (s *tlsStage) nextPlaintext() (p []byte, fromQueue bool) {
	c := s.c
	at, limit := c.sent+int64(s.sealed), int64(sealAhead)
	if file := c.nextFile(); file != nil {
		if file.at == at {
			return c.readFile(file, c.site.plaintextScratch()), false
		}
		limit = min(limit, file.at-at)
	}
	var first [1][]byte
	return c.out.Front(first[:0], int(limit))[0], true
}

// transmitted counts plaintext as sent once all of its ciphertext is.
func (s *tlsStage) transmitted(n int) (progress int) {
	if s.sendsInClear() {
		progress = (*inClear)(s.c).transmitted(n)
	} else {
		s.ciphertext.Discard(&s.c.site.pool, n)
		if s.ciphertext.Len() == 0 {
			progress, s.sealed, s.fromQueue = s.sealed, 0, 0
		}
	}
	if s.ciphertext.Len() > 0 {
		s.c.needFlush()
	}
	return progress
}

func (s *tlsStage) release(settled bool) {
	s.countInput()
	s.ciphertext.Release(&s.c.site.pool, settled)
	if s.handshake != nil {
		s.handshake.cancel()
	}
	if s.c.handshaking() {
		s.c.blameHandshake()
	}
}

// Ciphertext implements [tlsio.Owner]. crypto/tls answers a key update even after
// close_notify, when the socket would refuse it.
func (s *tlsStage) Ciphertext(p []byte) {
	if !s.sealedCloseNotify {
		s.ciphertext.Append(&s.c.site.pool, p)
	}
}

// Go implements [tlsio.Owner]. A panic counts as that of a callback (C4).
func (s *tlsStage) Go(hook func()) {
	c := s.c
	go func() {
		defer func() {
			if v := recover(); v != nil {
				err := executor.NewPanicError(v)
				c.site.core.Post(func() { c.ReportAndAbort(err) })
			}
		}()
		hook()
	}()
}
