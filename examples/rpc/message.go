package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
)

const maxFrame = 1 << 20

var (
	format       = codec.FixedLength(4, binary.BigEndian, maxFrame)
	errMalformed = errors.New("malformed message")
)

// message is a request or a reply. Its frame has the id in 8 bytes, the length of
// the name in 1, the name, and the body.
type message struct {
	id   uint64 // A reply has that of its request.
	name string // A request's method, or how the call went.
	body string
}

// The names of replies.
const (
	succeeded = "ok"
	failed    = "error"
)

const headerSize = 9

// parseMessage copies what it keeps, since a frame is only lent.
func parseMessage(frame []byte) (message, error) {
	if len(frame) >= headerSize {
		if n, rest := int(frame[headerSize-1]), frame[headerSize:]; n <= len(rest) {
			return message{binary.BigEndian.Uint64(frame), string(rest[:n]), string(rest[n:])}, nil
		}
	}
	return message{}, errMalformed
}

func (m message) frame() []byte {
	frame := make([]byte, 0, headerSize+len(m.name)+len(m.body))
	frame = append(binary.BigEndian.AppendUint64(frame, m.id), byte(len(m.name)))
	return append(append(frame, m.name...), m.body...)
}

func (m message) send(c *reactor.Conn) error {
	if len(m.name) > math.MaxUint8 {
		return fmt.Errorf("%w: a name of %d bytes", errMalformed, len(m.name))
	}
	return format.Write(c, m.frame())
}
