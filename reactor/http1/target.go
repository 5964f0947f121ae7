package http1

import (
	"bytes"
	"encoding/hex"
	"net/http"
	"slices"
)

// innerSlash stands for %2F in the path that is matched, since that does not end a segment.
const innerSlash = 0

// parseTarget sets Path and Query, and the Host if the target has one.
func (h *head) parseTarget() error {
	rest := h.Target
	switch {
	case h.Method == http.MethodConnect, h.Method == http.MethodOptions && string(rest) == "*":
		return nil
	case rest[0] != '/':
		scheme, after, _ := bytes.Cut(rest, []byte("://"))
		end := hostBytes.span(after)
		h.Host, rest = after[:end:end], after[end:]
		known := equalFold(scheme, "http") || equalFold(scheme, "https")
		if !known || end == 0 || len(rest) > 0 && rest[0] != '/' && rest[0] != '?' {
			return errTarget
		}
	}
	if i := bytes.IndexByte(rest, '?'); i >= 0 {
		rest, h.Query = rest[:i:i], rest[i+1:]
	}
	if bytes.IndexByte(rest, '%') >= 0 {
		return h.decodePath(rest)
	}
	h.Path = rest
	if isClean(rest) {
		h.routePath = rest
	}
	return nil
}

// decodePath follows a ServeMux, which cleans and splits a path as it was sent. Only if that has
// bytes that needed escaping does it go by the decoded one.
func (h *head) decodePath(sent []byte) error {
	decoded, ok := appendDecoded(h.paths[:0], sent, '/')
	if !ok {
		return errTarget
	}
	h.paths, h.Path = decoded, slices.Clip(decoded)
	switch wellEscaped := pathBytes.span(sent) == len(sent); {
	case wellEscaped && isClean(sent):
		h.paths, _ = appendDecoded(h.paths, sent, innerSlash)
		h.routePath = h.paths[len(decoded):]
	case !wellEscaped && isClean(decoded):
		h.routePath = decoded
	}
	return nil
}

// appendDecoded undoes percent-encoding, with slash in place of %2F.
func appendDecoded(dst, path []byte, slash byte) (_ []byte, ok bool) {
	for {
		plain, rest, escaped := bytes.Cut(path, []byte("%"))
		dst = append(dst, plain...)
		if !escaped {
			return dst, true
		}
		var b [1]byte
		if n, _ := hex.Decode(b[:], rest[:min(len(rest), 2)]); n == 0 {
			return dst, false
		}
		if b[0] == '/' {
			b[0] = slash
		}
		dst, path = append(dst, b[0]), rest[2:]
	}
}

// isClean reports whether path starts with a slash, and has no "//", "." or "..".
func isClean(path []byte) bool {
	if len(path) == 0 || path[0] != '/' {
		return false
	}
	for rest, more := path[1:], len(path) > 1; more; {
		var segment []byte
		segment, rest, more = bytes.Cut(rest, []byte("/"))
		if len(segment) == 0 && more || string(segment) == "." || string(segment) == ".." {
			return false
		}
	}
	return true
}
