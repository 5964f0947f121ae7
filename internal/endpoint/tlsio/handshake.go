package tlsio

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"sync"
)

// ErrCut is the error of a handshake, or a preface, whose input ended before it was done.
var ErrCut = fmt.Errorf("peer closed the connection: %w", io.ErrUnexpectedEOF)

// handshake is the state that a Session drops once it is established.
type handshake struct {
	client     bool
	config     *tls.Config // The user's.
	configCopy *tls.Config // Set if crypto/tls uses a copy, whose hooks must be replaced.

	// mu guards the rest, which the loop and the handshake's goroutine share.
	mu           sync.Mutex
	inputChanged sync.Cond
	input        recordReader
	inputEnded   bool
	blocked      bool   // The goroutine waits for input.
	output       []byte // One flight at most: the loop collects it when the goroutine blocks or returns.
}

// read blocks until there is input, or the input has ended.
func (h *handshake) read(p []byte, owner Owner) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.input.unread) == 0 {
		if h.inputEnded {
			return 0, io.ErrUnexpectedEOF
		}
		h.blocked = true
		owner.NeedsLoop()
		h.inputChanged.Wait()
		h.blocked = false
	}
	return h.input.read(p), nil
}

// Feed gives the handshake a copy of p.
func (s *Session) Feed(p []byte) {
	if len(p) == 0 {
		// A goroutine woken without input calls NeedsLoop, and the loop would wake it again.
		return
	}
	s.link.duringHandshake(func(h *handshake) {
		h.input.unread = append(h.input.unread, p...)
		h.inputChanged.Signal()
	})
}

// End tells the handshake that no more input will come.
func (s *Session) End() { _ = s.link.Close() }

// Unread returns how much of what was fed the handshake has yet to read.
func (s *Session) Unread() (n int) {
	s.link.duringHandshake(func(h *handshake) { n = len(h.input.unread) })
	return n
}

// InputFootprint returns the memory that holds what is Unread.
func (s *Session) InputFootprint() (n int) {
	s.link.duringHandshake(func(h *handshake) { n = cap(h.input.unread) })
	return n
}

// Waiting reports whether the handshake is blocked on the peer, with no output left
// to collect.
func (s *Session) Waiting() (waiting bool) {
	s.link.duringHandshake(func(h *handshake) {
		waiting = h.blocked && len(h.input.unread) == 0 && len(h.output) == 0
	})
	return waiting
}

// CanStart reports whether Handshake would make progress. A server waits for the first
// record, so that a silent peer costs no goroutine.
func (s *Session) CanStart() (can bool) {
	s.link.duringHandshake(func(h *handshake) {
		can = h.client || h.inputEnded || firstRecordReady(h.input.unread)
	})
	return can
}

// Handshake blocks until it is done, End is called or ctx ends.
func (s *Session) Handshake(ctx context.Context) error {
	h := s.link.handshake.Load()
	if h.client {
		s.conn = tls.Client(&s.link, h.clientConfig())
	} else {
		s.conn = tls.Server(&s.link, h.serverConfig())
	}
	err := s.conn.HandshakeContext(ctx)
	switch err {
	case nil:
		h.replaceHooks(s.link.owner)
	case io.EOF, io.ErrUnexpectedEOF:
		return ErrCut
	}
	return err
}

// Collect passes the handshake's output so far to the owner, and reports whether
// there was any.
func (s *Session) Collect() bool {
	var output []byte
	s.link.duringHandshake(func(h *handshake) { output, h.output = h.output, nil })
	s.link.owner.Ciphertext(output)
	return len(output) > 0
}

// Establish moves the session to the loop. Call it once Handshake has returned nil and
// Collect has taken its last output. Call Open next: records may have arrived right
// after the handshake's.
func (s *Session) Establish() {
	s.link.duringHandshake(func(h *handshake) { s.link.input = h.input })
	s.link.handshake.Store(nil)
}
