package http1

import (
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

var (
	errNoUpgrade  = errors.New("http1: Upgrade needs an HTTP/1.1 request with an Upgrade field, and all of its body read")
	errNilHandler = errors.New("http1: Upgrade with a nil Handler")
)

// Upgrade sends a 101 with the fields that Header has been given, and hands the connection to h.
// h gets OnOpen before Upgrade returns, and then all input that follows the request. The
// connection has no timeouts by then, and the WhenUnwritable of its listener.
//
// It refuses unless the request offers an upgrade in HTTP/1.1 and its body has been read. It also
// refuses once the client has finished, with [io.EOF], and in a shutdown, with
// [tasks.ErrShutdown]. The request is then still to be answered.
func (w Response) Upgrade(protocol string, h reactor.Handler) error {
	x, err := w.unsent()
	switch c := w.conn; {
	case err != nil:
		return err
	case h == nil:
		return w.settled(x.failInternally(errNilHandler))
	case !x.head.offersUpgrade || !x.body.ended() || c.overHTTP2():
		return errNoUpgrade
	case c.peerFinished:
		return io.EOF
	case c.shuttingDown:
		return tasks.ErrShutdown
	}
	x.header, _ = x.appendField(x.header, "Upgrade", protocol)
	if x.mistake != nil {
		return w.settled(x.failInternally(x.mistake))
	}
	head := append(append(x.scratch, statusLine(http.StatusSwitchingProtocols)...), x.header...)
	if err := x.write(append(head, "Connection: Upgrade"+crlf+crlf...)); err != nil {
		return err
	}
	w.conn.endLoan(net.ErrClosed)
	w.conn.socket.SetWhenUnwritable(0)
	w.conn.handOver(h)
	h.OnOpen(w.conn.socket)
	return nil
}

// handOver finishes the exchange, and leaves the connection to h.
func (c *conn) handOver(h reactor.Handler) {
	c.x.progress = finished
	c.await(nothing)
	c.socket.SetTimeouts(reactor.Timeouts{})
	c.socket.OnIdle(nil)
	c.socket.ResumeRead()
	c.socket.SetHandler(h)
	c.settle()
}
