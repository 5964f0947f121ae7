package websocket_test

import (
	"bytes"
	"compress/flate"
	"crypto/subtle"
	"encoding/binary"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/reactor/websocket"
)

// This file is the peer's side of the wire format. It shares no code with the package.

// Bits and opcodes of a frame's first byte.
const (
	fin, rsv1, rsv2, rsv3 = 0x80, 0x40, 0x20, 0x10

	more, text, bin     = 0x0, 0x1, 0x2
	closing, ping, pong = 0x8, 0x9, 0xa
)

type frame struct {
	first   byte
	payload string
}

func closeFrame(code websocket.Code, reason string) frame {
	return frame{fin | closing, string([]byte{byte(code >> 8), byte(code)}) + reason}
}

const testKey = "\x37\xfa\x21\x3d"

func encode(masked bool, frames ...frame) string {
	var wire []byte
	for _, f := range frames {
		second := len(wire) + 1
		switch n := len(f.payload); {
		case n < 126:
			wire = append(wire, f.first, byte(n))
		case n < 1<<16:
			wire = binary.BigEndian.AppendUint16(append(wire, f.first, 126), uint16(n))
		default:
			wire = binary.BigEndian.AppendUint64(append(wire, f.first, 127), uint64(n))
		}
		if masked {
			wire[second] |= 0x80
			wire = append(append(wire, testKey...), xor([]byte(f.payload), []byte(testKey))...)
		} else {
			wire = append(wire, f.payload...)
		}
	}
	return string(wire)
}

func xor(p, key []byte) []byte {
	subtle.XORBytes(p, p, bytes.Repeat(key, len(p)/4+1))
	return p
}

// readFrame also requires that the frame is masked, or is not.
func readFrame(t testing.TB, r io.Reader, masked bool) frame {
	t.Helper()
	read := func(n int) []byte {
		p := make([]byte, n)
		_, err := io.ReadFull(r, p)
		require.NoError(t, err)
		return p
	}
	start := read(2)
	require.Equal(t, masked, start[1]&0x80 != 0, "the mask bit")
	n := int(start[1] & 0x7f)
	switch n {
	case 126:
		n = int(binary.BigEndian.Uint16(read(2)))
		require.GreaterOrEqual(t, n, 126)
	case 127:
		n = int(binary.BigEndian.Uint64(read(8)))
		require.GreaterOrEqual(t, n, 1<<16)
	}
	key := make([]byte, 4)
	if masked {
		key = read(4)
	}
	return frame{start[0], string(xor(read(n), key))}
}

func decode(t testing.TB, masked bool, wire string) (frames []frame) {
	t.Helper()
	for r := strings.NewReader(wire); r.Len() > 0; {
		frames = append(frames, readFrame(t, r, masked))
	}
	return frames
}

// compressor is shared, since making one takes milliseconds under the race detector.
var compressor, _ = flate.NewWriter(nil, flate.DefaultCompression)

func deflated(message string) string {
	var b bytes.Buffer
	compressor.Reset(&b)
	_, _ = io.WriteString(compressor, message)
	_ = compressor.Flush()
	return strings.TrimSuffix(b.String(), "\x00\x00\xff\xff")
}

// plain returns the frame that f would be without compression.
func (f frame) plain(t testing.TB) frame {
	t.Helper()
	if f.first&rsv1 == 0 {
		return f
	}
	message, err := io.ReadAll(flate.NewReader(strings.NewReader(f.payload + "\x00\x00\xff\xff")))
	require.ErrorIs(t, err, io.ErrUnexpectedEOF, "the stream has no final block")
	return frame{f.first &^ rsv1, string(message)}
}

// fragments cuts a message into frames of size bytes.
func fragments(first byte, payload string, size int) (frames []frame) {
	for ; len(payload) > size; payload, first = payload[size:], more {
		frames = append(frames, frame{first, payload[:size]})
	}
	return append(frames, frame{fin | first, payload})
}
