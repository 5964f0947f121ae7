package http1

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"

	"github.com/ringloop/ringloop/reactor"
)

// ErrFinished is for a Response that has been sent, ended, aborted, upgraded or cancelled.
var ErrFinished = errors.New("http1: the response has finished")

var (
	errHeadSent  = errors.New("http1: the head of the response has been sent")
	errShortBody = errors.New("http1: End before the length that Begin gave")
)

const unknownLength = -1

// Response answers one request. Send answers in one call; Begin, Write and End stream.
//
// It is a small value that may be copied, compared and kept: once it has finished, its methods
// return [ErrFinished] and cannot touch a later request. It belongs to the connection's loop.
// Other goroutines get there through [reactor.Offload] or a [reactor.Handle].
//
// The server adds Date, the framing, and for a body a Content-Type of plain text, unless Header
// gave one. It leaves the body out for HEAD, 204 and 304. A mistake, such as a status out of
// range, is logged and returned, and the client gets a 500, or a reset if the head has left.
type Response struct {
	conn   *conn
	serial uint64
}

func (w Response) unfinished() *exchange {
	if w.conn == nil {
		return nil
	}
	if x := w.conn.x; x != nil && x.serial == w.serial && x.progress != finished {
		return x
	}
	return nil
}

// unsent returns the exchange if its head can still be changed.
func (w Response) unsent() (*exchange, error) {
	x := w.unfinished()
	switch {
	case x == nil:
		return nil, ErrFinished
	case x.progress != unsent:
		return nil, errHeadSent
	}
	return x, nil
}

// settled passes err on, after letting the connection act on what a method has changed.
func (w Response) settled(err error) error {
	w.conn.settle()
	return err
}

// Conn returns the connection, for its addresses, TLS state, keys, timers and Offload. Leave its
// input, output and timeouts to the server. With HTTP/2, many requests share it at once.
// The zero Response has nil.
func (w Response) Conn() *reactor.Conn {
	if w.conn == nil {
		return nil
	}
	return w.conn.socket
}

// Send answers with a copy of body, and finishes the response.
func (w Response) Send(status int, body []byte) error {
	x, err := w.unsent()
	if err != nil {
		return err
	}
	return w.settled(x.send(status, body))
}

// SendFile is Send with n bytes of a regular file, from offset off, as [reactor.Conn.SendFile]
// sends them. f may be closed as soon as it returns. A file that is too short resets the client.
func (w Response) SendFile(status int, f *os.File, off, n int64) error {
	x, err := w.unsent()
	if err != nil {
		return err
	}
	return w.settled(x.sendFile(status, f, off, n))
}

// Inform sends an interim response, such as 103, with the fields that Header has been given.
// They stay for the final one. An HTTP/1.0 client is sent nothing.
func (w Response) Inform(status int) error {
	x, err := w.unsent()
	switch {
	case err != nil:
		return err
	case status < 100 || status > 199 || status == http.StatusSwitchingProtocols:
		return w.settled(x.failInternally(fmt.Errorf("http1: Inform with status %d, want 1xx and not 101", status)))
	case x.mistake != nil:
		return w.settled(x.failInternally(x.mistake))
	case x.isHTTP10:
		return nil
	}
	x.owesContinue = x.owesContinue && status != http.StatusContinue
	return x.write(append(append(append(x.scratch, statusLine(status)...), x.header...), crlf...))
}

// Begin sets the status of a response that Write and End will stream, and the length of its
// body, which is negative if unknown. Without Begin, those are 200 and unknown.
//
// Nothing leaves until the first Write or End. Until then Send can still take its place.
func (w Response) Begin(status int, length int64) error {
	x, err := w.unsent()
	if err != nil {
		return err
	}
	x.status, x.length = status, max(length, unknownLength)
	if err := checkStatus(status); err != nil {
		return w.settled(x.failInternally(err))
	}
	return nil
}

// Write sends a copy of p as part of the body, with no need to flush. An empty p sends only the
// head. It never blocks: stop when Writable is false, and go on in [Events.OnDrain].
// It refuses to go past the length that Begin gave, with [http.ErrContentLength].
func (w Response) Write(p []byte) (int, error) {
	x := w.unfinished()
	if x == nil {
		return 0, ErrFinished
	}
	if err := x.writeBody(p); err != nil {
		return 0, w.settled(err)
	}
	return len(p), nil
}

// Writable reports whether more of the body is welcome. It is false for good once the response has
// finished, or if its head has left and no body may follow.
func (w Response) Writable() bool {
	x := w.unfinished()
	return x != nil && w.conn.wire.Writable() && (x.progress == unsent || !x.bodiless())
}

// End finishes a response that is streamed. A handler that returns without Later need not call it.
func (w Response) End() error {
	x := w.unfinished()
	if x == nil {
		return ErrFinished
	}
	return w.settled(x.end())
}

// Abort finishes the response by resetting the client, so that a part of a body cannot pass for
// the whole. Earlier responses that are still queued are lost with it.
func (w Response) Abort(err error) {
	if x := w.unfinished(); x != nil {
		x.progress = finished
		w.conn.abort(err)
		w.conn.settle()
	}
}

func checkStatus(status int) error {
	if status < 200 || status > 999 {
		return fmt.Errorf("http1: status %d, want 200 to 999", status)
	}
	return nil
}

func (x *exchange) send(status int, body []byte) error {
	head, err := x.finishWith(status, int64(len(body)))
	if err != nil {
		return err
	}
	if x.bodiless() {
		body = nil
	}
	return x.writeAround(head, body, "")
}

func (x *exchange) sendFile(status int, f *os.File, off, n int64) error {
	if f == nil || off < 0 || n < 0 {
		return x.failInternally(fmt.Errorf("http1: SendFile of %d bytes from offset %d, want a file and no negative number", n, off))
	}
	head, err := x.finishWith(status, n)
	if err == nil {
		err = x.write(head)
	}
	if err != nil || x.bodiless() {
		return err
	}
	if sent := x.conn.wire.SendFile(f, off, n); sent.IsDone() {
		_, err = sent.Result()
	}
	return err
}

// finishWith returns the head of a response whose whole body follows at once.
func (x *exchange) finishWith(status int, length int64) (head []byte, err error) {
	if err := checkStatus(status); err != nil {
		return nil, x.failInternally(err)
	} else if x.mistake != nil {
		return nil, x.failInternally(x.mistake)
	}
	x.status, x.length, x.keepAlive, x.progress = status, length, x.reusable(), finished
	return x.appendHead(x.scratch), nil
}

// beginStream returns the head if that has yet to leave.
func (x *exchange) beginStream() (head []byte, err error) {
	switch {
	case x.mistake != nil:
		return nil, x.failInternally(x.mistake)
	case x.progress != unsent:
		return x.scratch, nil
	case x.status == 0:
		x.status = http.StatusOK
	}
	if x.status < http.StatusMultipleChoices {
		x.inviteBody()
	}
	delimitedByClose := x.length == unknownLength && x.isHTTP10 && !x.bodiless()
	x.keepAlive = x.staysOpen() && !x.owesContinue && !delimitedByClose
	if x.bodiless() { // The response is as good as finished.
		x.keepAlive = x.reusable()
	}
	x.isChunked = x.length == unknownLength && !x.isHTTP10
	x.progress = streaming
	if x.whyPointless() != nil {
		x.conn.callBackSoon()
	}
	return x.appendHead(x.scratch), nil
}

func (x *exchange) writeBody(p []byte) error {
	if x.length != unknownLength && int64(len(p)) > x.length {
		return http.ErrContentLength
	}
	before, err := x.beginStream()
	switch {
	case err != nil:
		return err
	case len(p) == 0 || x.bodiless():
		return x.write(before)
	case x.isChunked:
		return x.writeAround(append(strconv.AppendInt(before, int64(len(p)), 16), crlf...), p, crlf)
	case x.length != unknownLength:
		x.length -= int64(len(p))
	}
	return x.writeAround(before, p, "")
}

func (x *exchange) end() error {
	if x.progress == unsent && x.length <= 0 && len(x.trailer) == 0 && !x.isHEAD {
		return x.send(max(x.status, http.StatusOK), nil)
	}
	if x.length > 0 && !x.bodiless() {
		return x.failInternally(errShortBody)
	}
	last, err := x.beginStream()
	if err != nil {
		return err
	}
	if x.isChunked && !x.bodiless() {
		last = append(append(append(last, "0"+crlf...), x.trailer...), crlf...)
	}
	x.progress = finished
	return x.write(last)
}

// write takes p, which was built on the scratch buffer, and keeps that buffer if it has grown.
func (x *exchange) write(p []byte) error {
	x.scratch = p[:0]
	_, err := x.conn.wire.Write(p)
	return err
}

// maxJoined is the most data that costs less to copy than to write by itself.
const maxJoined = 512

// writeAround is write for data between two pieces of framing.
func (x *exchange) writeAround(before, data []byte, after string) error {
	if len(data) <= maxJoined {
		return x.write(append(append(before, data...), after...))
	}
	err := x.write(before)
	if err == nil {
		_, err = x.conn.wire.Write(data)
	}
	if err == nil && after != "" {
		err = x.write(append(x.scratch, after...))
	}
	return err
}

// failInternally finishes the response after a mistake of the application, and returns that.
func (x *exchange) failInternally(mistake error) error {
	x.conn.server.logger.Error("http1: a response failed", "route", x.route.Pattern, "error", mistake)
	if x.progress == unsent {
		x.sendInstead(http.StatusInternalServerError, http.StatusText(http.StatusInternalServerError))
	} else {
		x.progress = finished
		x.conn.abort(mistake)
	}
	return mistake
}

// sendInstead answers with none of what the application has prepared.
func (x *exchange) sendInstead(status int, text string) {
	x.header, x.mistake, x.hasDate, x.hasType, x.isChunked = x.header[:0], nil, false, false, false
	_ = x.send(status, []byte(text+"\n")) // If the connection is broken, OnClose tells.
}
