//go:build linux

package load

import (
	"bufio"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	mathrand "math/rand/v2"
	"net/http"
)

// The parts of a frame's first two bytes (RFC 6455, section 5.2).
const (
	finalBit   = 0x80
	controlBit = 0x08

	opContinue = 0x0
	opBinary   = 0x2
	opClose    = 0x8
	opPing     = 0x9
	opPong     = 0xa

	maskBit     = 0x80
	shortLength = 125
	length16    = 126
	length64    = 127
)

// webSocket is the dialect of binary messages that come back as they were sent,
// whole or in fragments.
type webSocket struct {
	frame     []byte // The present frame's header so far, and the payload of a control frame.
	left      uint64 // Of a data frame's payload.
	final     bool   // That frame ends its message.
	inMessage bool
}

func (s *webSocket) greet(c *stream) error {
	var nonce [16]byte
	_, _ = rand.Read(nonce[:]) // Never fails.
	key := base64.StdEncoding.EncodeToString(nonce[:])
	_, err := fmt.Fprintf(c.wire, "%sUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n\r\n", c.cfg.requestHead(), key)
	if err != nil {
		return err
	}
	in := bufio.NewReader(io.LimitReader(c.wire, maxHead))
	response, err := http.ReadResponse(in, nil) //nolint:bodyclose // Closing would read on, and the socket has its own owner.
	proof := sha1.Sum([]byte(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	switch {
	case err != nil:
		return fmt.Errorf("WebSocket handshake: %w", err)
	case response.StatusCode != http.StatusSwitchingProtocols:
		return fmt.Errorf("WebSocket handshake: GET %s was answered with %q", c.cfg.Path, response.Status)
	case response.Header.Get("Sec-WebSocket-Accept") != base64.StdEncoding.EncodeToString(proof[:]):
		return errors.New("WebSocket handshake: wrong Sec-WebSocket-Accept")
	}
	early, _ := in.Peek(in.Buffered()) // Never fails.
	return s.check(c, early)
}

func (*webSocket) request(c *stream, first int64, n int) error {
	c.scratch = c.scratch[:0]
	for i := range int64(n) {
		c.scratch = appendFrame(c.scratch, opBinary, c.text.at(c.id, (first+i)*int64(c.cfg.Size), c.cfg.Size))
	}
	_, err := c.wire.Write(c.scratch)
	return err
}

// appendFrame appends a whole message, masked as a client must.
func appendFrame(out []byte, opcode byte, payload []byte) []byte {
	out = append(out, finalBit|opcode)
	switch n := len(payload); {
	case n <= shortLength:
		out = append(out, maskBit|byte(n))
	case n <= math.MaxUint16:
		out = binary.BigEndian.AppendUint16(append(out, maskBit|length16), uint16(n))
	default:
		out = binary.BigEndian.AppendUint64(append(out, maskBit|length64), uint64(n))
	}
	key := mathrand.Uint32()
	out = append(binary.LittleEndian.AppendUint32(out, key), payload...)
	rest, mask := out[len(out)-len(payload):], uint64(key)<<32|uint64(key)
	for ; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, binary.LittleEndian.Uint64(rest)^mask)
	}
	for i := range rest {
		rest[i] ^= byte(mask >> (8 * i))
	}
	return out
}

func (s *webSocket) check(c *stream, in []byte) (err error) {
	for len(in) > 0 && err == nil {
		if s.left > 0 {
			n := min(s.left, uint64(len(in)))
			err, in = s.payload(c, in[:n]), in[n:]
			continue
		}
		n := min(s.missing(), len(in))
		s.frame, in = append(s.frame, in[:n]...), in[n:]
		if s.missing() == 0 {
			err = s.begin(c)
			s.frame = s.frame[:0]
		}
	}
	return err
}

// missing returns how many more bytes s.frame is known to need.
func (s *webSocket) missing() int {
	size := 2
	switch {
	case len(s.frame) < size || s.frame[1]&maskBit != 0:
	case s.frame[0]&controlBit != 0:
		size += int(s.frame[1])
	case s.frame[1] == length16:
		size += 2
	case s.frame[1] == length64:
		size += 8
	}
	return size - len(s.frame)
}

// begin acts on a whole s.frame.
func (s *webSocket) begin(c *stream) error {
	kind, length, rest := s.frame[0]&^finalBit, s.frame[1], s.frame[2:]
	switch {
	case length&maskBit != 0:
		return errors.New("wrong reply: a masked frame")
	case kind == opClose:
		return fmt.Errorf("closed by the server, with the close frame %q", rest)
	case kind == opPing && len(c.sock.backlog) == 0: // Or a peer that never reads could make it grow.
		c.scratch = appendFrame(c.scratch[:0], opPong, rest)
		_, err := c.wire.Write(c.scratch)
		return err
	case kind == opPing || kind == opPong:
		return nil
	case s.inMessage && kind != opContinue || !s.inMessage && kind != opBinary:
		return fmt.Errorf("wrong reply: a frame that begins with %#02x, in answer to a binary message", s.frame[0])
	}
	s.left, s.final, s.inMessage = uint64(length), s.frame[0]&finalBit != 0, true
	switch length {
	case length16:
		s.left = uint64(binary.BigEndian.Uint16(rest))
	case length64:
		s.left = binary.BigEndian.Uint64(rest)
	}
	if owed := uint64((c.replied+1)*int64(c.cfg.Size) - c.received); s.left > owed || s.final && s.left < owed {
		return fmt.Errorf("wrong reply: a message of another size than the %d bytes sent", c.cfg.Size)
	}
	return s.payload(c, nil)
}

func (s *webSocket) payload(c *stream, in []byte) error {
	s.left -= uint64(len(in))
	if s.left == 0 && s.final {
		s.inMessage = false
		c.replied++
	}
	return echo{from: c.id}.compare(c, in)
}
