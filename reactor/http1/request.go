package http1

import (
	"bytes"
	"iter"
)

// Request is lent to a handler, with all the bytes that it points to, until that returns.
// Copy what is needed for longer.
type Request struct {
	Method string
	Proto  string // "HTTP/1.1", "HTTP/1.0" or "HTTP/2.0".
	Target []byte // As it was sent, such as "/a%20b?c=d".
	Path   []byte // Decoded, such as "/a b". As in net/http, an escaped ".." can be part of it.
	Query  []byte // Not decoded, and without the "?".
	Host   []byte
	Header Fields

	// ContentLength is the length that the client declared, or -1 for a body in chunks.
	ContentLength int64
	// Body and Trailer are empty for a [Route] that is Streamed.
	Body    []byte
	Trailer Fields
}

// Fields is a request's header or trailer. Names match in any case. It reads the request's own
// bytes, so it and its results are lent for the same time.
type Fields struct {
	lines []byte // Valid, and each with its CRLF.
}

// All yields each name and value, in the order sent.
func (f Fields) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for lines := f.lines; len(lines) > 0; {
			colon, end := bytes.IndexByte(lines, ':'), bytes.IndexByte(lines, '\r')
			if !yield(lines[:colon:colon], trimSpace(lines[colon+1:end])) {
				return
			}
			lines = lines[end+len(crlf):]
		}
	}
}

// Values yields the value of each field that has the name.
func (f Fields) Values(name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for value, rest := f.find(name); value != nil && yield(value); {
			value, rest = rest.find(name)
		}
	}
}

// Get returns the value of the first field that has the name, or nil if there is none.
func (f Fields) Get(name string) []byte {
	value, _ := f.find(name)
	return value
}

// HasToken reports whether any field of that name has token, in any case, in its
// comma-separated list.
func (f Fields) HasToken(name, token string) bool {
	for list := range f.Values(name) {
		if listHas(list, token) {
			return true
		}
	}
	return false
}

func (f Fields) find(name string) (value []byte, rest Fields) {
	for lines := f.lines; len(lines) > 0; {
		end := bytes.IndexByte(lines, '\r')
		line := lines[:end]
		lines = lines[end+len(crlf):]
		if n := len(name); n < end && line[n] == ':' && equalFold(line[:n], name) {
			return trimSpace(line[n+1:]), Fields{lines}
		}
	}
	return nil, Fields{}
}
