package http1

import (
	"io"
	"net/http"

	"github.com/ringloop/ringloop/tasks"
)

// Events are the callbacks of a response that outlives its handler. Any may be nil. They run on
// the connection's loop, never inside a method of the Response, and not after it has finished.
// Each is given the Response, so functions that all requests share need no allocation.
type Events struct {
	// OnBody lends the next piece of a Streamed route's body. None comes while the Response is
	// not Writable or the body is paused, and the client is made to wait. Without OnBody, the
	// pieces are dropped.
	OnBody func(w Response, piece []byte)
	// OnBodyEnd follows the last piece, even if there was none, and lends the trailer.
	OnBodyEnd func(w Response, trailer Fields)
	// OnDrain tells that the Response is Writable again.
	OnDrain func(w Response)
	// OnEOF tells that the client has finished sending. Mostly it has gone, but it may still be
	// reading. Without OnEOF, an event stream ends and any other response goes on.
	OnEOF func(w Response)
	// OnShutdown tells that the server is waiting for this response to finish. Without
	// OnShutdown, an event stream ends and any other response goes on.
	OnShutdown func(w Response)
	// OnCancel comes once if the response has finished other than by the application's own call:
	//
	//   - The connection has ended, and err is the cause.
	//   - The body was malformed, stalled, or too large, which matches [*http.MaxBytesError].
	//   - An event stream has been ended, for [io.EOF] or [tasks.ErrShutdown].
	//   - The head has left and no body may follow, as for HEAD: [http.ErrBodyNotAllowed].
	OnCancel func(w Response, err error)
}

// Later lets the handler return before the response has finished, for as long as it takes. The
// client's next request waits meanwhile. Another call replaces the events.
func (w Response) Later(events Events) {
	if x := w.unfinished(); x != nil {
		x.events, x.later = events, true
		w.conn.settle()
	}
}

// PauseBody holds back [Events.OnBody] and [Events.OnBodyEnd], and the 100 that a client may be
// waiting for.
func (w Response) PauseBody() {
	if x := w.unfinished(); x != nil {
		x.bodyPaused = true
		if !x.body.ended() {
			w.conn.wire.PauseRead()
		}
	}
}

// ResumeBody undoes PauseBody.
func (w Response) ResumeBody() {
	if x := w.unfinished(); x != nil && x.bodyPaused {
		x.bodyPaused = false
		w.conn.wire.ResumeRead()
		if x.owesBodyEnd {
			w.conn.callBackSoon()
		}
		w.conn.settle()
	}
}

func (x *exchange) notify(event func(Response)) {
	if event != nil && x.progress != finished {
		event(x.response())
	}
}

// catchUp tells a handler that has called Later what had happened before that.
func (x *exchange) catchUp() {
	if x.route.Streamed {
		x.stream(nil)
	}
	if x.conn.shuttingDown {
		x.notify(x.events.OnShutdown)
	}
}

// stream delivers a piece of the body, and its end if that is next.
func (x *exchange) stream(piece []byte) {
	if len(piece) > 0 && x.events.OnBody != nil {
		x.events.OnBody(x.response(), piece)
	}
	x.owesBodyEnd = x.body.ended() && x.bodyPaused
	if x.body.ended() && !x.bodyPaused && x.events.OnBodyEnd != nil && x.progress != finished {
		x.events.OnBodyEnd(x.response(), x.body.trailer)
	}
}

// cancel takes the response away from the application.
func (x *exchange) cancel(err error) {
	if x.progress != finished {
		x.progress = finished
		x.tellCancelled(err)
	}
}

func (x *exchange) tellCancelled(err error) {
	if x.events.OnCancel != nil {
		x.events.OnCancel(x.response(), err)
	}
}

// whyPointless says why a response that is streaming should not wait for the application, which
// may mean to go on for ever.
func (x *exchange) whyPointless() error {
	switch c := x.conn; {
	case x.bodiless():
		return http.ErrBodyNotAllowed
	case x.isEventStream && c.peerFinished && x.events.OnEOF == nil:
		return io.EOF
	case x.isEventStream && c.shuttingDown && x.events.OnShutdown == nil:
		return tasks.ErrShutdown
	}
	return nil
}

func (x *exchange) cancelIfPointless() {
	if err := x.whyPointless(); err != nil {
		_ = x.end() // If the connection is broken, OnClose tells.
		x.tellCancelled(err)
	}
}
