package tlsio

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"
)

// ErrUsedAfterAdopt ends a session whose former owner has not let go of it.
var ErrUsedAfterAdopt = fmt.Errorf("the tls.Conn was used or closed after Adopt: %w", net.ErrClosed)

// replyLimit bounds the one write that draining a tls.Conn can make: the answer to a key update.
const replyLimit = time.Second

// Transport is a net.Conn to put beneath a tls.Conn, so that a loop can take the session
// over later. A tls.Conn neither gives up its keys nor changes what is beneath it.
type Transport struct {
	net.Conn
	adoption atomic.Pointer[adoption] // Once it is set, Conn is closed.
}

// Host is the loop that adopts a session. Any goroutine may call its functions.
type Host struct {
	InLoop func() bool
	// Misused is called when the former owner uses the tls.Conn, which ruins the session.
	Misused func()
}

// adoption is the state of an adopted session. Apart from Host, it belongs to the loop.
type adoption struct {
	Host
	link    *link
	calling bool // The session is inside the tls.Conn.
	aligned bool // The link knows where records begin.
}

// Adopt turns conn, which is directly above t and has finished its handshake, into a session.
// It returns the plaintext that conn had read ahead. The caller must close t.Conn.
func (t *Transport) Adopt(conn *tls.Conn, host Host) (s *Session, readAhead []byte) {
	_ = t.SetReadDeadline(time.Unix(1, 0))
	_ = t.SetWriteDeadline(time.Now().Add(replyLimit))
	var plaintext bytes.Buffer
	_, _ = plaintext.ReadFrom(conn) // Any error but the deadline's comes again from Open.

	s = &Session{conn: conn, link: link{Addresses: t.Conn}}
	s.adoption = &adoption{Host: host, link: &s.link}
	t.adoption.Store(s.adoption)
	return s, plaintext.Bytes()
}

// SetOwner gives an adopted session its connection.
func (s *Session) SetOwner(owner Owner) { s.link.owner = owner }

func (t *Transport) Read(p []byte) (int, error) {
	switch a := t.adoption.Load(); {
	case a == nil:
		return t.Conn.Read(p)
	case !a.admits():
		return 0, net.ErrClosed
	case !a.aligned:
		// The tls.Conn may hold any part of a record. Given a byte at a time, it returns
		// that record's plaintext exactly at its end.
		return a.link.Read(p[:min(len(p), 1)])
	default:
		return a.link.Read(p)
	}
}

func (t *Transport) Write(p []byte) (int, error) {
	switch a := t.adoption.Load(); {
	case a == nil:
		return t.Conn.Write(p)
	case !a.admits():
		return 0, net.ErrClosed
	default:
		return a.link.Write(p)
	}
}

// Close comes only from the former owner: a session never closes its tls.Conn.
func (t *Transport) Close() error {
	if a := t.adoption.Load(); a != nil {
		a.Misused()
	}
	return t.Conn.Close()
}

// admits keeps the former owner's calls away from the loop's state.
func (a *adoption) admits() bool {
	if a.InLoop() && a.calling {
		return true
	}
	a.Misused()
	return false
}

// enter precedes each call of the tls.Conn. Like the two below, it does nothing for a
// session that was not adopted.
func (a *adoption) enter() {
	if a != nil {
		a.calling = true
	}
}

// leave takes that call's error, and explains one that the former owner has caused.
func (a *adoption) leave(err error) error {
	if a == nil {
		return err
	}
	a.calling = false
	if errors.Is(err, net.ErrClosed) {
		return ErrUsedAfterAdopt
	}
	return err
}

func (a *adoption) recordOpened() {
	if a != nil && !a.aligned {
		a.aligned = true
		a.link.input = recordReader{unread: a.link.input.unread}
	}
}
