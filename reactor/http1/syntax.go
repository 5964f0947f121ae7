package http1

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

const (
	crlf         = "\r\n"
	alphanumeric = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

var (
	tokenBytes = newByteSet(alphanumeric + "!#$%&'*+-.^_`|~")
	hostBytes  = newByteSet(alphanumeric + "!$%&'()*+,-.:;=[]_~")
	pathBytes  = newByteSet(alphanumeric + "!$%&'()*+,-./:;=@[]_~")
)

type byteSet [256]bool

func newByteSet(members string) (s byteSet) {
	for _, b := range []byte(members) {
		s[b] = true
	}
	return s
}

// span returns how many of p's first bytes are in the set.
func (s *byteSet) span(p []byte) int {
	for i, b := range p {
		if !s[b] {
			return i
		}
	}
	return len(p)
}

// textSpan returns how many bytes come before the first control character other than a tab.
func textSpan(p []byte) (n int) {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for n+8 <= len(p) { // Eight at a time, up to one that is below a space or is DEL.
		word := binary.LittleEndian.Uint64(p[n:])
		if found := ((word - ones*' ') | (word ^ ones*0x7f - ones)) &^ word & tops; found != 0 {
			n += bits.TrailingZeros64(found) / 8
			break
		}
		n += 8
	}
	for n < len(p) && (p[n] >= ' ' && p[n] != 0x7f || p[n] == '\t') {
		n++
	}
	return n
}

// scanLine returns the length of the text before a CRLF.
func scanLine(in []byte) (n int, err error) {
	n = textSpan(in)
	switch end := in[n:]; {
	case len(end) >= 2 && end[0] == '\r' && end[1] == '\n':
		return n, nil
	case len(end) == 0 || string(end) == "\r":
		return 0, errIncomplete
	}
	return 0, errControl
}

// scanField is scanLine for a header or a trailer, which an empty line ends.
func scanField(in []byte) (colon, n int, err error) {
	n, err = scanLine(in)
	colon = tokenBytes.span(in[:n])
	if n > 0 && (colon == 0 || in[colon] != ':') { // That covers folded lines.
		return 0, 0, errField
	}
	return colon, n, err
}

// mayEnd reports whether in may hold the empty line that ends a header or a trailer, given that
// its first searched bytes did not. It spares one that trickles from being parsed again and again.
func mayEnd(in []byte, searched int) bool {
	if searched < len(crlf) {
		return true
	}
	in = in[searched-len(crlf):]
	return bytes.Contains(in, []byte("\n\r\n")) || bytes.Contains(in, []byte("\n\n"))
}

// trimSpace never turns p into nil, as bytes.Trim does.
func trimSpace(p []byte) []byte {
	for len(p) > 0 && (p[0] == ' ' || p[0] == '\t') {
		p = p[1:]
	}
	n := len(p)
	for n > 0 && (p[n-1] == ' ' || p[n-1] == '\t') {
		n--
	}
	return p[:n:n]
}

// equalFold folds ASCII alone. Unicode's folding would take the Kelvin sign for the k of "chunked".
func equalFold(p []byte, s string) bool {
	if len(p) != len(s) {
		return false
	}
	for i, b := range p {
		if lower := b | 0x20; b != s[i] && (lower != s[i]|0x20 || lower < 'a' || lower > 'z') {
			return false
		}
	}
	return true
}

// listHas reports whether a comma-separated list has the token.
func listHas(list []byte, token string) bool {
	for more := true; more; {
		var item []byte
		item, list, more = bytes.Cut(list, []byte(","))
		if equalFold(trimSpace(item), token) {
			return true
		}
	}
	return false
}
