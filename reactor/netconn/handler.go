package netconn

import (
	"cmp"
	"errors"
	"io"
	"syscall"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// handler adapts a Conn to reactor.Handler.
type handler struct {
	reactor.BaseHandler
	*Conn
}

func (h handler) OnOpen(inner *reactor.Conn) {
	h.inner, h.remote, h.handle = inner, inner.RemoteAddr(), inner.Handle()
	_, h.secure = inner.TLS() // The settings cannot tell, since a Preface may turn it on.
}

func (h handler) OnData(_ *reactor.Conn, in []byte) (used int) {
	h.mu.Lock()
	defer h.wakeReadersAndUnlock()
	if !h.takesInput() {
		h.setAside(in)
		return len(in)
	}
	return h.putInput(in)
}

func (h handler) OnEOF(*reactor.Conn, []byte) { h.endInput(io.EOF) }

// OnShutdown leaves closing to the Conn's owner, who may still have an answer to
// write, and will hear of the shutdown from Read.
func (h handler) OnShutdown(*reactor.Conn) { h.endInput(tasks.ErrShutdown) }

func (h handler) OnClose(inner *reactor.Conn, err error) { h.end(inner.Unused(), err) }

// end makes Write fail, and Read too once it has returned rest. The first cause stands.
func (h handler) end(rest []byte, err error) {
	h.mu.Lock()
	defer h.wakeReadersAndUnlock()
	h.cause = cmp.Or(h.cause, err, errBrokenPipe)
	if len(rest) > 0 && h.takesInput() {
		h.inputBuffer().Write(rest)
		if errors.Is(err, syscall.EPIPE) { // The peer had ended its stream before the reset.
			h.inputEnd = io.EOF
		}
	}
	h.inputEnd = cmp.Or(h.inputEnd, h.cause)
	h.endPause()
	h.wakeWriter()
}

func (h handler) endInput(err error) {
	h.mu.Lock()
	defer h.wakeReadersAndUnlock()
	h.inputEnd = cmp.Or(h.inputEnd, err)
}

// wakeReadersAndUnlock wakes every waiting Read, and releases the lock.
func (h handler) wakeReadersAndUnlock() {
	h.inputEvents++
	h.readable.Broadcast()
	h.mu.Unlock()
}
