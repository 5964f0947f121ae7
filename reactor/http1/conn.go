package http1

import (
	"cmp"
	"net"
	"os"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
	"github.com/ringloop/ringloop/timer"
)

// wire carries requests and responses. It is a reactor.Conn, or one stream of HTTP/2.
// Either offers no input while it is unwritable.
type wire interface {
	Write(p []byte) (int, error)
	SendFile(f *os.File, off, n int64) *tasks.Future[int64]
	Writable() bool
	PauseRead()
	ResumeRead()
	SetBuffered(n int)
	SetTimeouts(reactor.Timeouts)
	SetWhenUnwritable(reactor.ReadPolicy)
	CloseWrite() error
	Close() error
	Abort(err error)
}

// conn serves the requests of a wire, one at a time, which keeps the responses in order.
// It belongs to the loop, and takes 64 bytes: all that a request needs is in its exchange.
type conn struct {
	server *server
	socket *reactor.Conn
	wire   wire

	x     *exchange    // Nil between requests.
	loan  *loan        // Nil until a request needs the fallback.
	timer *timer.Timer // Nil until a head arrives in pieces, or the connection lingers.

	awaited      awaited
	inCallback   bool // One of ours is running, and will settle when it ends.
	peerFinished bool
	shuttingDown bool
	searched     int32 // How much has arrived of a head that is not whole.
}

func (c *conn) OnOpen(*reactor.Conn) {}

// OnData takes one head, or some of one body. So the wire can pause between any two requests.
func (c *conn) OnData(_ *reactor.Conn, in []byte) (used int) {
	c.inCallback = true
	switch x := c.x; {
	case c.awaited >= peerClose:
		used = len(in)
	case x == nil:
		used = c.readHead(in)
	case x.body.ended() || x.bodyPaused: // The next request waits for this one's response.
		c.wire.PauseRead()
		c.inCallback = false
		return 0 // With no event: if one ended the pause inside this call, in would not be offered again.
	default:
		used = c.readBody(x, in)
	}
	c.leaveCallback()
	return used
}

func (c *conn) OnEOF(_ *reactor.Conn, _ []byte) {
	c.inCallback, c.peerFinished = true, true
	switch x := c.x; {
	case x == nil && c.awaited == restOfHead:
		c.reject(errCut)
	case x == nil:
		c.close()
	case x.lent:
		c.loan.endInput()
	case !x.body.ended():
		c.reject(errCut)
	default: // A client may finish sending and still wait for its response.
		x.notify(x.events.OnEOF)
	}
	c.leaveCallback()
}

func (c *conn) OnDrain(*reactor.Conn) {
	if x := c.x; x != nil {
		c.inCallback = true
		x.notify(x.events.OnDrain)
		c.leaveCallback()
	}
}

func (c *conn) OnShutdown(*reactor.Conn) {
	c.inCallback, c.shuttingDown = true, true
	switch x := c.x; {
	case c.awaited == firstRequest:
		c.await(lastChance)
	case c.awaited == restOfHead:
	case x == nil:
		c.close()
	case x.lent:
		c.loan.shutDown()
	default:
		x.notify(x.events.OnShutdown)
	}
	c.leaveCallback()
}

func (c *conn) OnClose(_ *reactor.Conn, err error) {
	c.inCallback, c.awaited = true, nothing
	err = cmp.Or(err, net.ErrClosed)
	c.stopTimer()
	c.endLoan(err)
	if x := c.x; x != nil {
		x.cancel(err)
		c.endExchange()
	}
}

// callBackSoon has leaveCallback run, for an event that must not come inside a Response's method.
func (c *conn) callBackSoon() {
	if !c.inCallback {
		_ = c.socket.Handle().Do(func(*reactor.Conn) { // If it refuses, OnClose is on its way.
			c.inCallback = true
			c.leaveCallback()
		})
	}
}

// leaveCallback delivers the events that the application's own calls have made due, and settles.
func (c *conn) leaveCallback() {
	if x := c.x; x != nil && x.owesBodyEnd {
		x.stream(nil)
	}
	if x := c.x; x != nil && x.progress == streaming {
		x.cancelIfPointless()
	}
	c.inCallback = false
	c.settle()
}

// settle takes the connection to its next step, whenever the exchange may have changed.
// It calls none of the application's code, so a Response's methods may end with it.
func (c *conn) settle() {
	x := c.x
	switch {
	case x == nil || c.inCallback:
	case c.awaited >= peerClose:
		c.endExchange()
	case x.progress != finished && x.body.ended():
		c.await(application)
	case x.progress != finished:
		x.inviteBodyIfWanted()
		c.await(restOfBody)
	case !x.reusable():
		peerMaySend := !x.body.ended()
		c.endExchange()
		c.closeAfterResponse(peerMaySend)
	case !x.body.ended():
		x.bodyPaused = false
		c.wire.ResumeRead()
		c.await(restOfBody)
	default:
		c.endExchange()
		c.wire.ResumeRead()
		c.await(nextRequest)
	}
}
