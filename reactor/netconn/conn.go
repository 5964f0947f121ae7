package netconn

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/ringloop/ringloop/reactor"
)

// closeWait bounds how long Close waits for a busy loop to send close_notify.
const closeWait = time.Second

// Conn is a [net.Conn] whose I/O a loop does. Its errors are those of package net:
// [io.EOF], or a [*net.OpError] around [net.ErrClosed], [os.ErrDeadlineExceeded] or
// the cause that ended the connection.
//
// Any number of goroutines may use a Conn at once. It must be closed: its loop
// keeps it from the garbage collector.
type Conn struct {
	// These are set before any goroutine has the Conn, and never change.
	options
	inner  *reactor.Conn // Off its loop, only for Loop and LocalAddr.
	remote net.Addr      // Kept for errors: net/http makes a Read fail on every request.
	handle reactor.Handle
	secure bool // The loop does TLS.

	writer sync.Mutex // Held until the loop has all of a Write, so that two never interleave.

	mu     sync.Mutex
	closed bool
	cause  error // Why the connection has ended, once it has.

	input        *bytes.Buffer // Nil when empty. At readAhead, the loop pauses.
	resume       func()        // Ends that pause, on the loop. Nil while there is none.
	late         lateInput
	inputLent    bool   // A RawConn.Read has a copy, so nobody else may take any.
	inputEvents  uint32 // Counts what the loop has done to input and inputEnd.
	inputEnd     error  // What Read returns once input is empty.
	readable     sync.Cond
	readDeadline deadline

	writeClosed   bool
	writing       context.Context // What a Write waits with. Nil until one needs it.
	stopWriting   context.CancelFunc
	writeDeadline deadline
}

// options is what a Conn needs to know of its listener or dial.
type options struct {
	network string
	piece   int // The most bytes that one send takes.
}

// adapt checks cfg, and changes it to suit connections that goroutines read.
func adapt(g *reactor.Group, network string, cfg *reactor.ConnConfig) (options, error) {
	switch {
	case g == nil:
		return options{}, fmt.Errorf("%w: the Group is nil", reactor.ErrConfig)
	case cfg.WhenUnwritable == reactor.PauseReading:
		return options{}, fmt.Errorf("%w: WhenUnwritable is PauseReading, but Read must not depend on Write", reactor.ErrConfig)
	}
	cfg.WhenUnwritable = cmp.Or(cfg.WhenUnwritable, reactor.KeepReading)
	return options{network, min(maxPiece, cmp.Or(cfg.MaxOutput, maxPiece))}, nil
}

func newConn(o options) *Conn {
	c := &Conn{options: o}
	c.readable.L = &c.mu
	return c
}

// LocalAddr returns a [*net.TCPAddr] or a [*net.UnixAddr], which is shared and must
// not be changed.
func (c *Conn) LocalAddr() net.Addr { return c.inner.LocalAddr() }

// RemoteAddr is LocalAddr for the peer.
func (c *Conn) RemoteAddr() net.Addr { return c.remote }

// Close fails any Read or Write that is waiting, and ends the connection once all
// that Write accepted has been sent. The loop gives up only on a peer that takes
// nothing for [reactor.ConnConfig.CloseTimeout].
//
// Close never waits for the peer. If the loop does TLS, it waits for the loop
// to come to it, for a second at most, so that close_notify leaves before an exit.
func (c *Conn) Close() error {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return c.opError("close", net.ErrClosed)
	}
	c.markClosed()
	c.mu.Unlock()

	if c.secure && !c.inner.Loop().Group().InLoop() {
		c.closeAndWait()
	}
	_ = c.handle.Close() // It refuses only a connection that is closing already.
	return nil
}

// markClosed fails all calls from now on, and those that are waiting. The caller holds the lock.
func (c *Conn) markClosed() {
	c.closed = true
	c.dropInput()
	c.readDeadline.stop()
	c.writeDeadline.stop()
	c.readable.Broadcast()
	c.wakeWriter()
}

func (c *Conn) closeAndWait() {
	done := make(chan struct{})
	err := c.handle.Do(func(inner *reactor.Conn) {
		_ = inner.Close()
		close(done)
	})
	if err == nil {
		select {
		case <-done:
		case <-time.After(closeWait):
		}
	}
}

// onLoop can cost a system call, so it is asked only ahead of a wait.
func (c *Conn) onLoop() bool { return c.inner.Loop().InLoop() }

func (c *Conn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: c.network, Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}
