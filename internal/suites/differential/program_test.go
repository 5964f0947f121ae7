//go:build linux

package differential

import (
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
)

// ending is how a stream came to its end.
type ending string

const (
	open   ending = ""
	eof    ending = "EOF"
	reset  ending = "reset"
	closed ending = "closed by its reader"
)

func endingOf(err error) ending {
	switch {
	case errors.Is(err, io.EOF):
		return eof
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return reset
	case err == nil, errors.Is(err, net.ErrClosed):
		return closed
	}
	return ending(err.Error())
}

// program takes all input, and does as the script says, in order. No method waits but wait.
type program interface {
	write(p []byte)
	closeWrite()
	close()
	pause(paused bool)
	progress() (input []byte, end ending)
	// wait returns once the connection is closed, and tells whether any output failed.
	wait() (outputFailed bool)
}

// intake is what a program has read.
type intake struct {
	mu    sync.Mutex
	input []byte
	end   ending
}

func (i *intake) take(p []byte, end ending) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.input = append(i.input, p...); i.end == open {
		i.end = end
	}
}

func (i *intake) progress() ([]byte, ending) {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clip(i.input), i.end
}

// blocking is the program on a net.Conn, with a goroutine for each direction.
type blocking struct {
	intake
	conn    net.Conn
	output  chan func() error
	gate    sync.Mutex // Held during a pause.
	running sync.WaitGroup
	failure error
}

func runBlocking(conn net.Conn) *blocking {
	b := &blocking{conn: conn, output: make(chan func() error, 64)}
	b.running.Go(func() {
		for p := make([]byte, 20<<10); ; {
			b.gate.Lock()
			b.gate.Unlock() //nolint:staticcheck // Passing through is the point.
			n, err := conn.Read(p)
			if b.take(p[:n], open); err != nil {
				b.take(nil, endingOf(err))
				return
			}
		}
	})
	b.running.Go(func() {
		for call := range b.output {
			b.failure = errors.Join(b.failure, call())
		}
	})
	return b
}

func (b *blocking) write(p []byte) {
	b.output <- func() error { _, err := b.conn.Write(p); return err }
}

func (b *blocking) closeWrite() { b.output <- b.conn.(interface{ CloseWrite() error }).CloseWrite }
func (b *blocking) close()      { b.output <- b.conn.Close }

func (b *blocking) pause(paused bool) {
	if paused {
		b.gate.Lock()
	} else {
		b.gate.Unlock()
	}
}

func (b *blocking) wait() bool {
	close(b.output)
	b.running.Wait()
	return b.failure != nil
}

// onNet corrects for a listed difference: once a write has taken a reset's error, a read
// on net finds EOF.
type onNet struct {
	*blocking
	peerEnded bool
}

func (n onNet) wait() bool {
	failed := n.blocking.wait()
	if n.end == eof && !n.peerEnded && errors.Is(n.failure, syscall.ECONNRESET) {
		n.end = reset
	}
	return failed
}

// handler is the program on a loop.
type handler struct {
	reactor.BaseHandler
	intake
	t       *testing.T
	opened  chan *reactor.Conn
	conn    *reactor.Conn
	done    chan error
	refused bool
}

func newHandler(t *testing.T) *handler {
	return &handler{t: t, opened: make(chan *reactor.Conn, 1), done: make(chan error, 1)}
}

func (h *handler) OnOpen(c *reactor.Conn)                { h.opened <- c }
func (h *handler) OnData(_ *reactor.Conn, in []byte) int { h.take(in, open); return len(in) }
func (h *handler) OnEOF(*reactor.Conn, []byte)           { h.take(nil, eof) }

func (h *handler) OnClose(c *reactor.Conn, err error) {
	if errors.Is(err, syscall.EPIPE) { // It stands in for an OnEOF that a pause held back (C28).
		h.take(c.Unused(), eof)
	} else {
		h.take(c.Unused(), endingOf(err))
	}
	h.done <- err
}

func (h *handler) do(fn func()) { assert.NoError(h.t, h.conn.Loop().Execute(fn)) }

func (h *handler) write(p []byte) {
	h.do(func() {
		_, err := h.conn.Write(p)
		h.refused = h.refused || err != nil
	})
}

func (h *handler) closeWrite() { h.do(func() { _ = h.conn.CloseWrite() }) }
func (h *handler) close()      { h.do(func() { _ = h.conn.Close() }) }

func (h *handler) pause(paused bool) {
	h.do(map[bool]func(){false: h.conn.ResumeRead, true: h.conn.PauseRead}[paused])
}

func (h *handler) wait() bool {
	err, refused := testkit.Receive(h.t, h.done), make(chan bool, 1)
	h.do(func() { refused <- h.refused })
	return testkit.Receive(h.t, refused) || err != nil
}
