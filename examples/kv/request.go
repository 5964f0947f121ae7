package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/ringloop/ringloop/reactor/codec"
)

// The texts are those of Redis, where it has one.
var (
	errArgCount     = errors.New("invalid multibulk length")
	errArgLength    = errors.New("invalid bulk length")
	errArgEnding    = errors.New("expected CRLF after a bulk string")
	errInlineLength = errors.New("too big inline request")
)

// parser reads one client's requests. It keeps its place in a request that is not
// whole yet, so that one which trickles in costs linear time.
type parser struct {
	lines *codec.Decoder
	limit int      // The most bytes in an array.
	next  int      // Where the next argument starts, or 0 before the array's header.
	left  int      // How many arguments are still to come.
	args  [][]byte // Reused from one request to the next.
}

var inlineFormat = codec.Lines(maxInline)

func newParser() parser { return parser{lines: codec.NewDecoder(inlineFormat), limit: maxRequest} }

// parse reads the request at the front of in, which must not be empty, and returns
// how many bytes it took up: 0 if it is not whole yet. Otherwise p.args points into in.
func (p *parser) parse(in []byte) (used int, err error) {
	if in[0] != '*' {
		return p.parseInline(in)
	}
	if p.next > 0 {
		// The input has moved since the last call, so the arguments have to wait
		// for a second pass, once they are all here.
		used, err = p.parseArray(in, false)
		if used == 0 {
			return 0, err
		}
	}
	return p.parseArray(in, true)
}

// release forgets the arguments, which would keep the input's memory alive.
func (p *parser) release() {
	clear(p.args)
	p.args = p.args[:0]
	if cap(p.args) > worthKeeping {
		p.args = nil
	}
}

func (p *parser) parseInline(in []byte) (used int, err error) {
	line, used, err := p.lines.Decode(in)
	if err != nil {
		return 0, errInlineLength
	}
	p.args, err = appendWords(p.args, line)
	return used, err
}

// parseArray reads "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", from where it last stopped.
func (p *parser) parseArray(in []byte, collect bool) (used int, err error) {
	if p.next == 0 {
		count, size, ok := parseHeader(in)
		if !ok || count > maxArgs {
			return 0, errArgCount
		}
		p.next, p.left = size, int(count)
	}
	for ; p.left > 0; p.left-- {
		arg, size, err := parseBulk(in[p.next:], p.limit-p.next)
		if size == 0 {
			return 0, err
		}
		p.next += size
		if collect {
			p.args = append(p.args, arg)
		}
	}
	used, p.next = p.next, 0
	return used, nil
}

// parseBulk reads "$3\r\nGET\r\n", of at most room bytes. size is 0 if it is not whole.
func parseBulk(in []byte, room int) (arg []byte, size int, err error) {
	if len(in) == 0 {
		return nil, 0, nil
	}
	if in[0] != '$' {
		return nil, 0, fmt.Errorf("expected '$', got '%s'", in[:1])
	}
	length, start, ok := parseHeader(in)
	if !ok || length < 0 || length > int64(room-start-len(crlf)) {
		return nil, 0, errArgLength
	}
	end := start + int(length)
	size = end + len(crlf)
	switch {
	case start == 0 || size > len(in):
		return nil, 0, nil
	case !bytes.Equal(in[end:size], crlf):
		return nil, 0, errArgEnding
	}
	return in[start:end], size, nil
}

// parseHeader reads a type byte, a number and CRLF. size is 0 if they are not whole.
func parseHeader(in []byte) (n int64, size int, ok bool) {
	const longest = len("*-9223372036854775808\r\n")
	if len(in) >= 4 && in[1]-'0' <= 9 && in[2] == '\r' && in[3] == '\n' { // Most have one digit.
		return int64(in[1] - '0'), 4, true
	}
	size = bytes.IndexByte(in[:min(len(in), longest)], '\n') + 1
	if size == 0 {
		return 0, 0, len(in) < longest
	}
	digits, ended := bytes.CutSuffix(in[1:size], crlf)
	n, ok = parseInt(digits)
	return n, size, ok && ended
}

// parseInt is stricter than strconv, as Redis is: no plus sign, and no leading zero.
func parseInt(s []byte) (n int64, ok bool) {
	const mostDigits = len("9223372036854775808")
	digits, negative := bytes.CutPrefix(s, []byte("-"))
	if len(digits) == 0 || len(digits) > mostDigits || digits[0] == '0' && len(s) > 1 {
		return 0, false
	}
	var magnitude uint64
	for _, d := range digits {
		if d < '0' || d > '9' {
			return 0, false
		}
		magnitude = 10*magnitude + uint64(d-'0')
	}
	if negative {
		return -int64(magnitude), magnitude <= -math.MinInt64
	}
	return int64(magnitude), magnitude <= math.MaxInt64
}
