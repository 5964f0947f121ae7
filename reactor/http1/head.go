package http1

import (
	"bytes"
	"net/http"
	"strconv"
)

const (
	http10 = "HTTP/1.0"
	http11 = "HTTP/1.1"
	http2  = "HTTP/2.0"

	chunked = -1 // In place of a length.

	// maxBlankLines may come before a request. Old clients send one after a body.
	maxBlankLines = 4
)

// head is a request's line and header. It points into the bytes that were parsed.
type head struct {
	Request
	routePath []byte // What routes are matched against. Nil if only the fallback may serve it.
	size      int    // In bytes, with any empty lines before it.
	start     int    // Where the request line begins.

	keepAlive, expectsContinue, offersUpgrade bool

	paths []byte // Room for decoded paths, kept from one request to the next.
}

// parse reads a head of up to limit bytes from the start of in.
func (h *head) parse(in []byte, limit int) error {
	*h = head{paths: h.paths}
	in = in[:min(len(in), limit)]
	for h.start < maxBlankLines*len(crlf) && bytes.HasPrefix(in[h.start:], []byte(crlf)) {
		h.start += len(crlf)
	}
	rest := in[h.start:]
	n, err := scanLine(rest)
	if err == errIncomplete && len(in) == limit {
		return errLongTarget
	} else if err != nil {
		return err
	}
	if err := h.parseRequestLine(rest[:n]); err != nil {
		return err
	}
	rest, err = h.parseHeader(rest[n+len(crlf):])
	if err == errIncomplete && len(in) == limit {
		return errLongFields
	} else if err != nil {
		return err
	}
	h.size = len(in) - len(rest)
	return h.parseTarget()
}

func (h *head) parseRequestLine(line []byte) error {
	first, last := tokenBytes.span(line), len(line)-len(" "+http11)
	if first == 0 || first+1 >= last || line[first] != ' ' || line[last] != ' ' {
		return errRequestLine
	}
	h.Method, h.Target = methodName(line[:first]), line[first+1:last:last]
	if bytes.IndexByte(h.Target, ' ') >= 0 || bytes.IndexByte(h.Target, '\t') >= 0 {
		return errTarget
	}
	switch version := line[last+1:]; string(version) {
	case http11:
		h.Proto = http11
	case http10:
		h.Proto = http10
	default:
		major, _, ok := http.ParseHTTPVersion(string(version))
		if !ok {
			return errRequestLine
		} else if major != 1 {
			return errVersion
		}
		h.Proto = http11 // A later minor version is served as the latest that is known.
	}
	return nil
}

var methods = [...]string{"GET", "POST", "HEAD", "PUT", "DELETE", "PATCH", "OPTIONS", "QUERY", "CONNECT", "TRACE"}

// methodName allocates only for an unusual method.
func methodName(name []byte) string {
	for _, known := range &methods {
		if string(name) == known {
			return known
		}
	}
	return string(name)
}

func (h *head) parseHeader(in []byte) (rest []byte, err error) {
	var seen controls
	for rest = in; ; {
		colon, n, err := scanField(rest)
		if err != nil {
			return nil, err
		} else if n == 0 {
			h.Header = Fields{in[:len(in)-len(rest)]}
			return rest[len(crlf):], h.obey(&seen)
		}
		seen.note(rest[:colon], rest[colon+1:n])
		rest = rest[n+len(crlf):]
	}
}

// controls are the fields that the server itself acts on.
type controls struct {
	host, length, coding             []byte // The last of each.
	hosts, lengths, codings          int
	closes, keepsAlive, upgrades     bool
	expectsContinue, expectsAnything bool
}

func (c *controls) note(name, value []byte) {
	switch name[0] | 0x20 { // Most fields are spared any comparison.
	case 'h':
		if equalFold(name, "Host") {
			c.host, c.hosts = trimSpace(value), c.hosts+1
		}
	case 'c':
		if equalFold(name, "Content-Length") {
			c.length, c.lengths = trimSpace(value), c.lengths+1
		} else if equalFold(name, "Connection") {
			c.closes = c.closes || listHas(value, "close")
			c.keepsAlive = c.keepsAlive || listHas(value, "keep-alive")
		}
	case 't':
		if equalFold(name, "Transfer-Encoding") {
			c.coding, c.codings = value, c.codings+1
		}
	case 'e':
		value = trimSpace(value)
		if equalFold(name, "Expect") && len(value) > 0 {
			known := equalFold(value, "100-continue")
			c.expectsContinue, c.expectsAnything = c.expectsContinue || known, c.expectsAnything || !known
		}
	case 'u':
		c.upgrades = c.upgrades || equalFold(name, "Upgrade")
	}
}

func (h *head) obey(c *controls) (err error) {
	old := h.Proto == http10
	if c.hosts > 1 || c.hosts == 0 && !old || hostBytes.span(c.host) < len(c.host) {
		return errHost
	}
	h.Host = c.host
	h.ContentLength, err = c.bodyLength(old)
	if err == nil && c.expectsAnything {
		return errExpectation
	}
	h.keepAlive = !c.closes && (c.keepsAlive || !old)
	h.expectsContinue = c.expectsContinue && !old && h.ContentLength != 0
	h.offersUpgrade = c.upgrades && !old
	return err
}

// bodyLength refuses all that a proxy in front might have framed in another way (RFC 9112, 6.3).
func (c *controls) bodyLength(old bool) (int64, error) {
	switch {
	case c.codings == 0 && c.lengths == 0:
		return 0, nil
	case c.codings == 0:
		n, err := strconv.ParseUint(string(c.length), 10, 63)
		if err != nil || c.lengths > 1 {
			return 0, errLength
		}
		return int64(n), nil
	case c.codings > 1 || c.lengths > 0 || old:
		return 0, errFraming
	}
	last := bytes.LastIndexByte(c.coding, ',') + 1
	switch {
	case !equalFold(trimSpace(c.coding[last:]), "chunked") || listHas(c.coding[:last], "chunked"):
		return 0, errFraming
	case last > 0:
		return 0, errCoding
	}
	return chunked, nil
}
