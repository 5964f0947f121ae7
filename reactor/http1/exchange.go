package http1

import (
	"bytes"
	"sync"
	"sync/atomic"
)

const (
	// maxSkip is the most of a body that is read for nobody, to keep the connection.
	maxSkip = 256 << 10
	// maxScratch is the largest buffer that a spare exchange keeps.
	maxScratch = 32 << 10
)

// exchange is a request and its response. It comes from a pool, and belongs to its conn's loop.
type exchange struct {
	exchangeState
	head head

	serial uint64 // Tells a Response of this use from those of all others.

	header, trailer []byte // The lines that the application has given.
	scratch         []byte // For what is about to be written.
	date            dateLine
}

// exchangeState is the part of an exchange that starts from zero each time.
type exchangeState struct {
	conn  *conn
	route *route // Nil for the fallback.
	lent  bool   // net/http has the request.

	body         body
	gathered     *bytes.Buffer // A copy of the head and the body so far, while the handler waits for the rest.
	bodyPaused   bool
	owesBodyEnd  bool // The body ended while it was paused.
	owesContinue bool // The client may hold the body back until it gets a 100.

	events Events
	later  bool

	progress progress
	status   int
	length   int64 // How much of the response's body is still to come, or unknownLength.
	mistake  error // The first field that was refused.

	isHEAD, isHTTP10, keepAlive bool
	hasDate, hasType            bool
	isChunked, isEventStream    bool
}

// progress is how far a response has come.
type progress uint8

const (
	unsent    progress = iota
	streaming          // The head has been written.
	finished
)

// serialRanges gives each exchange numbers of its own, so that a request needs no atomic operation.
var serialRanges atomic.Uint64

var spareExchanges = sync.Pool{New: func() any { return &exchange{serial: serialRanges.Add(1 << 32)} }}

func (c *conn) beginExchange() *exchange {
	x := spareExchanges.Get().(*exchange)
	x.conn, x.length = c, unknownLength
	x.serial++
	c.x = x
	return x
}

func (c *conn) endExchange() {
	x := c.x
	c.x = nil
	x.dropGathered()
	x.exchangeState, x.head = exchangeState{}, head{paths: reuse(x.head.paths)}
	x.header, x.trailer, x.scratch = reuse(x.header), reuse(x.trailer), reuse(x.scratch)
	spareExchanges.Put(x)
}

func reuse(buffer []byte) []byte {
	if cap(buffer) > maxScratch {
		return nil
	}
	return buffer[:0]
}

func (x *exchange) response() Response { return Response{x.conn, x.serial} }

// staysOpen reports whether both sides want another request after this one.
func (x *exchange) staysOpen() bool {
	return x.keepAlive && !x.conn.shuttingDown && !x.conn.peerFinished
}

// reusable is staysOpen for a response that needs no more of the body. A client that was refused
// before its 100 may send the body or its next request, and nothing tells which.
func (x *exchange) reusable() bool {
	b := &x.body
	return x.staysOpen() && (b.ended() || b.next == plainData && b.left <= maxSkip && !x.owesContinue)
}
