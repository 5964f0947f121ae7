package http1

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// maxResponseFields bounds a response's header, and separately its trailer.
const maxResponseFields = 1 << 20

var errLongResponseFields = errors.New("http1: the response's header or trailer is over 1 MiB")

// Header adds a field to the response, before its head leaves. "Connection: close" closes the
// connection afterwards. Content-Length and Transfer-Encoding are the server's to write.
//
// Those two, a name that is not a token, and a value with CR, LF or another control character are
// mistakes. The field is never sent, and the call that would have sent the head fails too, so the
// error need not be checked here.
func (w Response) Header(name, value string) error {
	x, err := w.unsent()
	if err != nil {
		return err
	}
	start := len(x.header)
	x.header, err = x.appendField(x.header, name, value)
	if err != nil {
		return err
	}
	switch added := x.header[start : start+len(name)]; {
	case equalFold(added, "Content-Type"):
		x.hasType = true
	case equalFold(added, "Date"):
		x.hasDate = true
	case equalFold(added, "Connection"):
		x.keepAlive = x.keepAlive && !listHas([]byte(value), "close")
		x.header = x.header[:start] // The server writes it, to say what it will really do.
	}
	return nil
}

// Trailer is Header for a field that follows the body, at any time before End. It reaches the
// client only if the response is streamed with no length, and not by HTTP/1.0.
func (w Response) Trailer(name, value string) (err error) {
	x := w.unfinished()
	if x == nil {
		return ErrFinished
	}
	x.trailer, err = x.appendField(x.trailer, name, value)
	return err
}

// appendField returns lines unchanged if the field is a mistake.
func (x *exchange) appendField(lines []byte, name, value string) (_ []byte, err error) {
	longer := append(append(append(lines, name...), ": "...), value...)
	added := longer[len(lines):]
	switch {
	case name == "" || tokenBytes.span(added) != len(name):
		err = badField(name, "has a name that is not a token")
	case textSpan(added) != len(added):
		err = badField(name, "has CR, LF or another control character in its value")
	case equalFold(added[:len(name)], "Content-Length") || equalFold(added[:len(name)], "Transfer-Encoding"):
		err = badField(name, "is the server's to write; give a length to Begin")
	case len(longer) > maxResponseFields:
		err = errLongResponseFields
	default:
		return append(longer, crlf...), nil
	}
	if x.mistake == nil {
		x.mistake = err
	}
	return lines, err
}

// badField copies name, so that callers' strings need not be on the heap.
func badField(name, problem string) error {
	return errors.New("http1: the field " + strconv.Quote(name) + " " + problem)
}

// bodiless reports whether the response ends with its head, whatever that says.
func (x *exchange) bodiless() bool { return x.isHEAD || !allowsBody(x.status) }

func allowsBody(status int) bool {
	return status != http.StatusNoContent && status != http.StatusNotModified
}

func (x *exchange) appendHead(p []byte) []byte {
	p = append(p, statusLine(x.status)...)
	if !x.hasDate {
		p = append(p, x.date.now()...)
	}
	p = append(p, x.header...)
	if allowsBody(x.status) {
		p = x.appendBodyFields(p)
	}
	if !x.keepAlive {
		p = append(p, "Connection: close"+crlf...)
	} else if x.isHTTP10 {
		p = append(p, "Connection: keep-alive"+crlf...)
	}
	return append(p, crlf...)
}

func (x *exchange) appendBodyFields(p []byte) []byte {
	if !x.hasType && x.length != 0 { // Otherwise a browser might take users' text for a page.
		p = append(p, "Content-Type: text/plain; charset=utf-8"+crlf...)
	}
	if x.length != unknownLength {
		p = append(strconv.AppendInt(append(p, "Content-Length: "...), x.length, 10), crlf...)
	} else if x.isChunked && !x.isHEAD {
		p = append(p, "Transfer-Encoding: chunked"+crlf...)
	}
	return p
}

var statusLines = func() (lines [600]string) {
	for status := range lines {
		if http.StatusText(status) != "" {
			lines[status] = formatStatusLine(status)
		}
	}
	return lines
}()

func statusLine(status int) string {
	if status < len(statusLines) && statusLines[status] != "" {
		return statusLines[status]
	}
	return formatStatusLine(status)
}

func formatStatusLine(status int) string {
	return fmt.Sprintf("%s %d %s%s", http11, status, http.StatusText(status), crlf)
}

// dateLine is a Date field that is formatted once a second.
type dateLine struct {
	line    []byte
	expires time.Duration // Since started, which takes one clock to read where time.Now takes two.
}

var started = time.Now()

func (d *dateLine) now() []byte {
	if elapsed := time.Since(started); elapsed >= d.expires {
		now := time.Now().UTC()
		d.line = append(now.AppendFormat(append(d.line[:0], "Date: "...), http.TimeFormat), crlf...)
		d.expires = elapsed + time.Second - time.Duration(now.Nanosecond())
	}
	return d.line
}
