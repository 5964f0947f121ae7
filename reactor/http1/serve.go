package http1

import (
	"bytes"
	"errors"
	"math/bits"
	"net/http"
	"slices"
	"sync"
)

var errUnanswered = errors.New("http1: the handler returned with no answer and no call of Later")

// readHead begins an exchange if in has the whole of a head.
func (c *conn) readHead(in []byte) (used int) {
	limit := c.server.maxHeader
	if len(in) < limit && !mayEnd(in, int(c.searched)) {
		c.searched = int32(len(in))
		return 0
	}
	x := c.beginExchange()
	h := &x.head
	err := h.parse(in, limit)
	if err == errIncomplete {
		c.endExchange()
		c.awaitRestOfHead(in)
		return 0
	}
	c.headArrived()
	x.isHEAD, x.isHTTP10 = h.Method == http.MethodHead, h.Proto == http10
	x.keepAlive, x.owesContinue = h.keepAlive, h.expectsContinue
	if err == nil {
		x.route, err = c.server.admit(h, &x.body)
	}
	if err == nil && h.ContentLength == chunked {
		err = x.body.foresee(in[h.size:]) // Once a handler has begun to answer, it is too late for a 400.
	}
	if err != nil {
		c.reject(err)
		return len(in)
	}
	return c.dispatch(x, in)
}

// admit chooses the route, or nil for the fallback, and prepares b for the body.
func (s *server) admit(h *head, b *body) (r *route, err error) {
	limit := s.maxFallbackBody
	if h.routePath != nil {
		r = s.routes.match(h.Method, h.routePath)
	}
	if r != nil {
		limit = r.MaxBody
	}
	return r, b.begin(h.ContentLength, limit, s.maxHeader)
}

// dispatch passes on the request whose head is at the start of in.
func (c *conn) dispatch(x *exchange, in []byte) (used int) {
	h := &x.head
	switch rest := in[h.size:]; {
	case x.route == nil:
		c.lend(h, in[h.start:h.size])
	case x.route.Streamed || x.body.ended():
		x.callHandler()
	case x.body.next == plainData && x.body.left <= int64(len(rest)):
		h.Body, used, _ = x.body.read(rest)
		x.callHandler()
	default:
		x.gathered = takeBuffer(h.ContentLength)
		x.gather(in[:h.size])
	}
	return h.size + used
}

func (x *exchange) callHandler() {
	x.owesContinue = x.owesContinue && !x.body.ended()
	if x.conn.overHTTP2() {
		x.head.Proto = http2
	}
	x.route.Handler(x.response(), &x.head.Request)
	switch {
	case x.progress == finished:
	case x.later:
		x.catchUp()
	case x.progress == unsent && x.status == 0:
		_ = x.failInternally(errUnanswered)
	default:
		_ = x.end() // It has logged any mistake.
	}
}

// readBody passes on the next part of the body to whoever wants it.
func (c *conn) readBody(x *exchange, in []byte) (used int) {
	x.owesContinue = false
	data, used, err := x.body.read(in)
	switch {
	case err == errIncomplete:
	case err != nil:
		c.reject(err)
	case x.progress == finished:
	case x.lent:
		c.loan.feed(in[:used])
	case x.gathered != nil:
		x.gather(data)
	default:
		x.stream(data)
	}
	return used
}

// spareBodies has a pool for each power of two of the declared length, and one for chunks, so that
// a small body does not hold the buffer of a large one.
var spareBodies [65]sync.Pool

func poolFor(length int64) *sync.Pool { return &spareBodies[bits.Len64(uint64(length))] }

func takeBuffer(length int64) *bytes.Buffer {
	if spare, ok := poolFor(length).Get().(*bytes.Buffer); ok {
		return spare
	}
	return new(bytes.Buffer)
}

// gather keeps p, and calls the handler if that was the last. It takes memory as bytes arrive,
// whatever length was declared.
func (x *exchange) gather(p []byte) {
	x.gathered.Write(p)
	if !x.body.ended() {
		x.conn.wire.SetBuffered(x.gathered.Cap())
		return
	}
	x.conn.wire.SetBuffered(0)
	h, all := &x.head, x.gathered.Bytes()
	_ = h.parse(all, h.size) // The same bytes were accepted, but that input is gone.
	h.Body, h.Trailer = slices.Clip(all[h.size:]), x.body.trailer
	x.callHandler()
	x.dropGathered()
}

func (x *exchange) dropGathered() {
	if x.gathered == nil {
		return
	}
	if !x.body.ended() {
		x.conn.wire.SetBuffered(0)
	}
	x.gathered.Reset()
	poolFor(x.head.ContentLength).Put(x.gathered)
	x.gathered = nil
}

// inviteBodyIfWanted sends the 100 once something is waiting for the body.
func (x *exchange) inviteBodyIfWanted() {
	if x.gathered != nil || !x.bodyPaused && (x.events.OnBody != nil || x.events.OnBodyEnd != nil) {
		x.inviteBody()
	}
}

func (x *exchange) inviteBody() {
	if x.owesContinue && x.progress == unsent {
		x.owesContinue = false
		_ = x.write(append(append(x.scratch, statusLine(http.StatusContinue)...), crlf...)) // OnClose tells.
	}
}
