package main

import (
	"strconv"
	"strings"

	"github.com/ringloop/ringloop/reactor"
)

var (
	crlf      = []byte("\r\n")
	okReply   = []byte("+OK\r\n")
	pongReply = []byte("+PONG\r\n")
	nilReply  = []byte("$-1\r\n")

	// What comes before the last parts of the arrays that a subscriber gets.
	subscribedHead = []byte("*3\r\n$9\r\nsubscribe\r\n")
	messageHead    = []byte("*3\r\n$7\r\nmessage\r\n")
	pongHead       = []byte("*2\r\n$4\r\npong\r\n")

	// An error can quote the client's bytes, which must not end its line.
	oneLine = strings.NewReplacer("\r", " ", "\n", " ")
)

// result is what a command on the store replies: the first of err, text, value and n that is set.
// It is passed by pointer, since copying it from call to call slows every command.
type result struct {
	err   error
	text  []byte // A whole reply, such as okReply.
	value []byte // It never changes.
	n     int64

	// With a log, the reply must wait until that is synced up to after.
	after position
	key   []byte // Of a GET that must wait. It is read again if the sync fails.
}

// maxJoined is the longest string that is put together with its framing, and written in one call.
const maxJoined = 64

// replier writes replies to a client. It ignores errors: a write fails only on a
// connection that is ending, and OnClose gets the cause.
type replier struct {
	conn    *reactor.Conn
	scratch [maxJoined + len("$64\r\n\r\n")]byte
}

func (r *replier) result(res *result) {
	switch {
	case res.err != nil:
		r.failure(res.err.Error())
	case res.text != nil:
		r.raw(res.text)
	case res.value != nil:
		r.bulk(res.value, r.shared)
	default:
		r.integer(res.n)
	}
}

func (r *replier) raw(p []byte) { _, _ = r.conn.Write(p) }

// shared is raw for bytes that never change, which need no copy.
func (r *replier) shared(p []byte) { _ = r.conn.WriteShared(p) }

func (r *replier) failure(text string) { r.raw([]byte("-" + oneLine.Replace(text) + "\r\n")) }

func (r *replier) integer(n int64) { r.raw(appendHeader(r.scratch[:0], ':', n)) }

// bulk writes p as a string, by way of write: r.raw or r.shared.
func (r *replier) bulk(p []byte, write func([]byte)) {
	if len(p) <= maxJoined {
		r.raw(appendBulk(r.scratch[:0], p))
		return
	}
	r.raw(appendHeader(r.scratch[:0], '$', int64(len(p))))
	write(p)
	r.raw(crlf)
}

func appendHeader(dst []byte, kind byte, n int64) []byte {
	return append(strconv.AppendInt(append(dst, kind), n, 10), crlf...)
}

func appendBulk(dst, p []byte) []byte {
	return append(append(appendHeader(dst, '$', int64(len(p))), p...), crlf...)
}
