// Package tlsio makes crypto/tls work on bytes instead of a socket.
//
// A handshake cannot be suspended, so it runs on a goroutine and blocks for its
// input. Reading a record can be suspended, so afterwards the loop encrypts and
// decrypts records itself.
package tlsio

import (
	"crypto/tls"
	"errors"
)

// Session is one side of a TLS connection. Its methods belong to the loop, apart
// from Handshake.
type Session struct {
	conn     *tls.Conn // Made by Handshake.
	link     link
	adoption *adoption // Nil unless it came from a Transport.
}

// Owner is the connection that a Session belongs to.
type Owner interface {
	// NeedsLoop is called from the handshake's goroutine when it has output for
	// Collect, or has used up its input.
	NeedsLoop()
	// Ciphertext takes bytes for the peer, and must copy them.
	Ciphertext(p []byte)
	// Go is called on the loop, to run a hook of the user's on a goroutine.
	Go(hook func())
}

// New returns a session whose handshake has not started.
func New(cfg *tls.Config, client bool, owner Owner, addrs Addresses) *Session {
	h := &handshake{config: cfg, client: client}
	h.inputChanged.L = &h.mu
	s := &Session{link: link{Addresses: addrs, owner: owner}}
	s.link.handshake.Store(h)
	return s
}

// Supply lends p to Open, which must be called until nothing is Pending.
func (s *Session) Supply(p []byte) { s.link.input.unread = p }

// Pending reports whether an established session has input that Open has not seen.
func (s *Session) Pending() bool { return len(s.link.input.unread) > 0 }

// Open decrypts a record into p, which has room for MaxPlaintext. It returns zero
// when it needs more input, and io.EOF after close_notify.
func (s *Session) Open(p []byte) (int, error) {
	s.adoption.enter()
	n, err := s.conn.Read(p)
	err = s.adoption.leave(err)
	if n > 0 {
		s.adoption.recordOpened()
	}
	if err == nil || errors.Is(err, errWouldBlock) {
		return n, nil
	}
	s.link.input.unread = nil
	return n, err
}

// Seal encrypts p, and passes the records to [Owner.Ciphertext].
func (s *Session) Seal(p []byte) error {
	s.adoption.enter()
	_, err := s.conn.Write(p)
	return s.adoption.leave(err)
}

// SealEnd passes a close_notify record to [Owner.Ciphertext].
func (s *Session) SealEnd() error {
	s.adoption.enter()
	return s.adoption.leave(s.conn.CloseWrite())
}

// State describes an established session.
func (s *Session) State() tls.ConnectionState { return s.conn.ConnectionState() }
