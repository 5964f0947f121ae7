package http1

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

// loan is the net.Conn through which net/http serves a connection's fallback requests. It reads
// one request at a time, as far as our parser has accepted it, and writes straight to the client.
// Between requests net/http waits in Read, while the loop may serve others.
type loan struct {
	*netconn.Conn
	server *http.Server
	handle reactor.Handle

	// Loop only.
	conn  *conn
	input reactor.Handler // How Conn hears of input and endings.

	unread      atomic.Int64 // Of the request, by net/http. Chunks take it below zero.
	output      atomic.Int32 // An outputState.
	hijacked    atomic.Bool
	writesTimed atomic.Bool         // There is a write deadline.
	giveBack    func(*reactor.Conn) // It is made once, since each request ends with it.

	mu       sync.Mutex
	expected expectation
	serving  bool // The handler has been called for this request.
	draining bool
}

// outputState decides between net/http's response and a refusal of the loop: the first one wins.
type outputState = int32

const (
	barred   outputState = iota // No request is lent, or the loop has answered it.
	silent                      // Nothing has been written.
	informed                    // Only interim responses have.
	answered
)

// expectation is our reading of the request that is lent.
type expectation struct {
	method string // Empty once it has been met.
	target []byte
	length int64
}

// lend passes the head of the current request to net/http.
func (c *conn) lend(h *head, raw []byte) {
	if c.loan == nil {
		c.loan = newLoan(c)
	}
	l := c.loan
	l.mu.Lock()
	l.expected = expectation{h.Method, append(reuse(l.expected.target), h.Target...), h.ContentLength}
	l.serving, l.draining = false, c.shuttingDown
	l.mu.Unlock()
	c.x.lent = true
	l.unread.Store(int64(len(raw)) + max(h.ContentLength, 0))
	l.output.Store(silent)
	c.wire.SetWhenUnwritable(reactor.KeepReading) // A handler may read and write at once.
	l.feed(raw)
}

func newLoan(c *conn) *loan {
	l := &loan{conn: c, handle: c.socket.Handle()}
	l.giveBack = func(*reactor.Conn) { l.returned(true) }
	l.Conn, l.input = netconn.Wrap(c.socket)
	l.server = c.server.newFallbackServer(c.socket, l.serve, l.onState)
	l.server.Protocols.SetHTTP1(true)
	serveOne(l.server, l)
	return l
}

// The methods up to serve belong to the loop.

func (l *loan) feed(p []byte) { l.input.OnData(l.conn.socket, p) }
func (l *loan) endInput()     { l.input.OnEOF(l.conn.socket, nil) }
func (l *loan) silent() bool  { return l.output.Load() == silent }

// seize reports whether the loop may answer in place of net/http.
func (l *loan) seize() bool {
	return l.output.CompareAndSwap(silent, barred) || l.output.CompareAndSwap(informed, barred)
}

// shutDown has the response say "Connection: close". Until the handler is called, that would make
// net/http drop the request, so serve does it then.
func (l *loan) shutDown() {
	l.mu.Lock()
	l.draining = true
	serving := l.serving
	l.mu.Unlock()
	if serving {
		beginShutdown(l.server)
	}
}

// returned takes the connection back from net/http, which may be unwilling to serve it again.
func (l *loan) returned(willing bool) {
	c := l.conn
	if c.loan != l {
		return
	}
	x := c.x
	if x == nil || !x.lent {
		c.endLoan(net.ErrClosed)
		return
	}
	// If net/http made something else of the chunks, it holds bytes that must never start a request.
	if !willing || x.head.ContentLength == chunked {
		c.endLoan(net.ErrClosed)
	}
	x.lent, x.progress, x.keepAlive = false, finished, x.keepAlive && willing && x.body.ended()
	c.wire.SetWhenUnwritable(reactor.PauseReading)
	c.settle()
}

// keep leaves the connection to the handler that has hijacked it.
func (l *loan) keep(socket *reactor.Conn) {
	c := l.conn
	if c.loan != l || c.x == nil {
		return
	}
	c.loan = nil
	c.handOver(l.input)
	if c.shuttingDown {
		l.input.OnShutdown(socket)
	}
}

// endLoan fails net/http's reads and writes with err, which ends its goroutine.
func (c *conn) endLoan(err error) {
	if l := c.loan; l != nil {
		c.loan = nil
		l.output.Store(barred)
		l.input.OnClose(c.socket, err)
	}
}

// serve calls the fallback, if net/http has read the request as we did.
func (l *loan) serve(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	e, draining := &l.expected, l.draining
	agreed := r.Method == e.method && r.RequestURI == string(e.target) && r.ContentLength == e.length
	e.method, l.serving = "", true
	l.mu.Unlock()
	if !agreed {
		panic(http.ErrAbortHandler)
	}
	if draining {
		beginShutdown(l.server)
	}
	l.conn.server.fallback.ServeHTTP(w, r)
}

func (l *loan) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	l.unread.Add(-int64(n))
	return n, err
}

func (l *loan) onState(state http.ConnState) {
	switch state {
	case http.StateIdle:
		l.output.Store(barred)
		if l.unread.Load() > 0 { // After a failed Read, net/http would take the rest for a request.
			_ = l.Close()
		} else {
			l.onLoop(l.giveBack)
		}
	case http.StateHijacked:
		l.output.CompareAndSwap(silent, answered)
		l.output.CompareAndSwap(informed, answered)
		l.hijacked.Store(l.output.Load() == answered)
		l.onLoop(l.keep)
	}
}

// onLoop drops fn only if the connection is closing, and then OnClose ends the loan.
func (l *loan) onLoop(fn func(*reactor.Conn)) { _ = l.handle.Do(fn) }
