//go:build linux

package load

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

// maxHead bounds a response's status line and header together, and likewise a
// chunk's size line, and the trailer.
const maxHead = 64 << 10

var errUnasked = errors.New("wrong reply: the server sent more than was asked for")

// httpDialect gets one page again and again. It reads responses as they arrive, and keeps
// only an unfinished line.
type httpDialect struct {
	line []byte
	response
}

// response is how far one has been read.
type response struct {
	next    part
	head    int // Bytes of lines since the last of the body.
	left    int // Bytes of the body or chunk, before the next line.
	checked int // Bytes of the body.
	length  int // From Content-Length.

	sized, chunked, identified, last bool
}

// part is a kind of line.
type part int

const (
	statusLine part = iota
	headerLine
	chunkSize
	chunkEnd
	trailerLine
	responseEnd // No line follows.
)

func (*httpDialect) greet(*stream) error { return nil }

func (*httpDialect) request(c *stream, first int64, n int) error {
	c.scratch = c.scratch[:0]
	for i := range int64(n) {
		c.scratch = c.page.appendRequest(c.scratch, requestID(c.id, first+i))
	}
	_, err := c.wire.Write(c.scratch)
	return err
}

func (h *httpDialect) check(c *stream, in []byte) (err error) {
	for len(in) > 0 && err == nil {
		switch {
		case c.replied == c.sent:
			return errUnasked
		case h.left > 0:
			in, err = h.takeBody(c, in)
		default:
			in, err = h.takeLine(c, in)
		}
		if err == nil && h.next == responseEnd && h.left == 0 {
			err = h.finish(c)
		}
	}
	return err
}

func (h *httpDialect) takeBody(c *stream, in []byte) (rest []byte, err error) {
	n := min(h.left, len(in))
	if !bytes.HasPrefix(c.page.body[h.checked:], in[:n]) {
		return nil, errWrongBody
	}
	h.left, h.checked, h.head = h.left-n, h.checked+n, 0
	c.received += int64(n)
	return in[n:], nil
}

var errWrongBody = errors.New("wrong reply: the body is not the same every time, or not the one expected")

func (h *httpDialect) takeLine(c *stream, in []byte) (rest []byte, err error) {
	line, rest, whole := bytes.Cut(in, []byte("\n"))
	h.head += len(in) - len(rest)
	if h.head > maxHead {
		return nil, fmt.Errorf("wrong reply: a header of more than %d KiB", maxHead>>10)
	}
	if !whole || len(h.line) > 0 {
		h.line = append(h.line, line...)
		line = h.line
	}
	if !whole {
		return nil, nil
	}
	h.line = h.line[:0]
	return rest, h.read(c, bytes.TrimSuffix(line, []byte("\r")))
}

// read acts on a whole line.
func (r *response) read(c *stream, line []byte) (err error) {
	switch blank := len(line) == 0; {
	case r.next == statusLine:
		r.next, r.last = headerLine, bytes.HasPrefix(line, []byte("HTTP/1.0 200"))
		if !r.last && !bytes.HasPrefix(line, []byte("HTTP/1.1 200")) {
			return fmt.Errorf("wrong reply: %.60q in place of the status 200", line)
		}
	case r.next == headerLine && !blank:
		return r.readField(c, line)
	case r.next == headerLine && r.chunked, r.next == chunkEnd && blank:
		r.next = chunkSize
	case r.next == headerLine && r.sized:
		r.next, r.left = responseEnd, r.length
	case r.next == headerLine:
		return errors.New("wrong reply: it has neither a Content-Length nor chunks")
	case r.next == chunkSize:
		size, _, _ := bytes.Cut(line, []byte(";"))
		r.next = chunkEnd
		r.left, err = parseLength(size, 16)
		if r.left == 0 {
			r.next = trailerLine
		}
	case r.next == chunkEnd:
		return errors.New("wrong reply: a chunk is longer than it says")
	case blank:
		r.next = responseEnd
	}
	return err
}

func (r *response) readField(c *stream, line []byte) (err error) {
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimSpace(value)
	switch {
	case is(name, "Content-Length"):
		r.sized = true
		r.length, err = parseLength(value, 10)
	case is(name, "Transfer-Encoding"):
		r.chunked = is(value, "chunked")
	case is(name, "Connection"):
		r.last = is(value, "close") || r.last && !is(value, "keep-alive")
	case is(name, idField) && c.page.withID:
		r.identified = true
		if want := requestID(c.id, c.replied); !bytes.Equal(value, want[:]) {
			return fmt.Errorf("wrong reply: request %s got the response to %.40q", string(want[:]), value)
		}
	}
	return err
}

func (r *response) finish(c *stream) error {
	done := *r
	*r = response{}
	switch {
	case done.checked != len(c.page.body):
		return errWrongBody
	case c.page.withID && !done.identified:
		return errors.New("wrong reply: it has no " + idField)
	}
	c.replied++
	if done.last {
		return errReopen
	}
	return nil
}

func is(text []byte, word string) bool {
	return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
}

func parseLength(text []byte, base int) (int, error) {
	n, err := strconv.ParseUint(string(bytes.TrimSpace(text)), base, 31)
	if err != nil {
		return 0, fmt.Errorf("wrong reply: %.40q is not a length", text)
	}
	return int(n), nil
}
