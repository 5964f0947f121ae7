package websocket

import (
	"crypto/rand"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

// Kind is the type of a message.
type Kind uint8

// The kinds of message. Their values are the opcodes.
const (
	Text   Kind = 1 // It must be UTF-8.
	Binary Kind = 2
)

// String returns "text" or "binary".
func (k Kind) String() string {
	switch k {
	case Text:
		return "text"
	case Binary:
		return "binary"
	}
	return "Kind(" + strconv.Itoa(int(k)) + ")"
}

// The first byte of a frame (RFC 6455, section 5.2).
const (
	finalBit      = 0x80
	compressedBit = 0x40
	reservedBits  = 0x30
	controlBit    = 0x08
	opcodeBits    = 0x0f

	opContinuation = 0x0
	opText         = 0x1
	opBinary       = 0x2
	opClose        = 0x8
	opPing         = 0x9
	opPong         = 0xa
)

// The second byte.
const (
	maskedBit = 0x80
	maxShort  = 125 // The longest payload whose length fits here, and that of a control frame.
	length16  = 126
	length64  = 127
)

const (
	keySize           = 4
	maxUnmaskedHeader = 10
	maxHeader         = maxUnmaskedHeader + keySize
)

// header is the part of a frame in front of its payload.
type header struct {
	length int64
	key    maskKey // Zero in a frame from a server.
	first  byte
}

func (h header) opcode() byte     { return h.first & opcodeBits }
func (h header) final() bool      { return h.first&finalBit != 0 }
func (h header) compressed() bool { return h.first&compressedBit != 0 }
func (h header) control() bool    { return h.first&controlBit != 0 }

// parseHeader reads the header of a frame from the peer, and checks all that does not depend
// on earlier frames. size is zero if in has only a part of it.
func (t *terms) parseHeader(in []byte) (h header, size int, err error) {
	if len(in) < 2 {
		return h, 0, nil
	}
	h.first, h.length, size = in[0], int64(in[1]&^maskedBit), 2
	masked := in[1]&maskedBit != 0
	if usual := h.first == finalBit|opText || h.first == finalBit|opBinary; !usual || masked == t.client {
		if err := t.checkStart(h, masked); err != nil {
			return h, 0, err
		}
	}

	var least int64
	switch {
	case h.length <= maxShort:
	case h.length == length16 && len(in) >= 4:
		h.length, size, least = int64(binary.BigEndian.Uint16(in[2:])), 4, maxShort+1
	case h.length == length64 && len(in) >= 10:
		h.length, size, least = int64(binary.BigEndian.Uint64(in[2:])), 10, math.MaxUint16+1
	default:
		return h, 0, nil
	}
	switch {
	case h.length < least: // Or negative.
		return h, 0, violation("a length is not in its shortest form, or has its top bit set")
	case !masked:
		return h, size, nil
	case len(in) < size+keySize:
		return h, 0, nil
	}
	h.key = maskKey(binary.LittleEndian.Uint32(in[size:]))
	return h, size + keySize, nil
}

// checkStart checks the first two bytes of a frame.
func (t *terms) checkStart(h header, masked bool) error {
	switch op := h.opcode(); {
	case masked && t.client:
		return violation("a frame from the server is masked")
	case !masked && !t.client:
		return violation("a frame from the client is not masked")
	case op > opBinary && op < opClose || op > opPong:
		return violation("an opcode is unknown")
	case h.first&reservedBits != 0 || h.compressed() && !t.compressed:
		return violation("a reserved bit is set")
	case h.compressed() && op != opText && op != opBinary:
		return violation("the compression bit is set on a frame that begins no message")
	case h.control() && (!h.final() || h.length > maxShort):
		return violation("a control frame is fragmented or too long")
	}
	return nil
}

// appendHeader appends the header of an unmasked frame.
func appendHeader(dst []byte, first byte, length int) []byte {
	switch {
	case length <= maxShort:
		return append(dst, first, byte(length))
	case length <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, first, length16), uint16(length))
	}
	return binary.BigEndian.AppendUint64(append(dst, first, length64), uint64(length))
}

// newFrame returns a whole frame, which the caller must release.
func newFrame(first byte, payload []byte, masked bool) *buffer {
	b := newBuffer(maxHeader + len(payload))
	b.bytes = appendHeader(b.bytes, first, len(payload))
	if !masked {
		b.bytes = append(b.bytes, payload...)
		return b
	}
	b.bytes[1] |= maskedBit
	keyAt := len(b.bytes)
	b.bytes = append(b.bytes[:keyAt+keySize], payload...)
	key := b.bytes[keyAt : keyAt+keySize]
	rand.Read(key)
	maskKey(binary.LittleEndian.Uint32(key)).apply(b.bytes[keyAt+keySize:])
	return b
}

// maskKey has the byte that comes next in its lowest bits.
type maskKey uint32

// apply masks or unmasks p, and returns the key for the bytes that follow it.
func (k maskKey) apply(p []byte) maskKey {
	if k == 0 {
		return 0
	}
	le, wide := binary.LittleEndian, uint64(k)<<32|uint64(k)
	for ; len(p) >= 32; p = p[32:] {
		le.PutUint64(p[0:], le.Uint64(p[0:])^wide)
		le.PutUint64(p[8:], le.Uint64(p[8:])^wide)
		le.PutUint64(p[16:], le.Uint64(p[16:])^wide)
		le.PutUint64(p[24:], le.Uint64(p[24:])^wide)
	}
	for ; len(p) >= 8; p = p[8:] {
		le.PutUint64(p, le.Uint64(p)^wide)
	}
	for i := range p {
		p[i] ^= byte(k)
		k = maskKey(bits.RotateLeft32(uint32(k), -8))
	}
	return k
}
