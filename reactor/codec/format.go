// Package codec cuts a byte stream into frames, and makes such streams.
//
// A [Format] says how frames are marked: by a length in front ([FixedLength],
// [VarintLength]) or by bytes at the end ([Lines], [CRLFLines], [Delimited]).
// [Format.Handler] makes a [reactor.Handler] that calls a function with each frame,
// and [Format.Write] sends one:
//
//	lines := codec.Lines(4096)
//	echo := lines.Handler(func(c *reactor.Conn, line []byte) { lines.Write(c, line) }, nil)
//
// Decoding neither copies nor allocates, and takes linear time however the stream
// is cut. For a protocol that is frames only in part, use a [Decoder] in OnData.
//
// [Proxy] reads the PROXY protocol's header, by which a load balancer names the client.
package codec

import (
	"errors"
	"fmt"
	"math"

	"github.com/ringloop/ringloop/reactor"
)

// Errors in decoding and encoding. Test for them with [errors.Is].
var (
	// ErrTooLarge is for a frame above the Format's maximum. A length that claims
	// one is refused at once, without waiting for the frame.
	ErrTooLarge = errors.New("codec: frame too large")
	// ErrNegativeLength is for a length whose sign bit is set.
	ErrNegativeLength = errors.New("codec: negative frame length")
	// ErrHasDelimiter is for encoding a frame that its reader would end early.
	ErrHasDelimiter = errors.New("codec: frame contains its delimiter")
)

// Format is a way to mark frames, with a maximum frame size. That size is at
// least 1, and counts neither length nor delimiter. For frames near or above
// 16 MiB, raise [reactor.ConnConfig.MaxInput] too.
//
// A Format is a small value that never changes, and any goroutine may use it. The
// zero Format, like one made from bad arguments, only fails: see [Format.Err].
type Format struct {
	framing framing // Nil if the Format is unusable.
	max     int
	err     error
}

// framing is what differs between formats.
type framing interface {
	// decode finds the frame at the front of in. An earlier call has found none in
	// in[:seen]. If there is none now, size is the least that could hold one.
	decode(in []byte, seen, maxFrame int) (frame []byte, size int, err error)
	// encode appends what goes before frame to dst, and returns what goes after it.
	encode(dst, frame []byte) (before, after []byte, err error)
}

// largestFrame leaves room to add a length's or delimiter's size without overflow.
const largestFrame = math.MaxInt/2 + 1

func newFormat(m framing, maxFrame int) Format {
	if maxFrame < 1 {
		return badFormat("the maximum frame size is %d, want at least 1", maxFrame)
	}
	return Format{framing: m, max: min(maxFrame, largestFrame)}
}

func badFormat(format string, args ...any) Format {
	return Format{err: fmt.Errorf("%w: codec: %s", reactor.ErrConfig, fmt.Sprintf(format, args...))}
}

// Err returns nil if f is usable. Otherwise it wraps [reactor.ErrConfig], names the
// bad argument, and is the error of every use of f.
func (f Format) Err() error {
	if f.framing == nil && f.err == nil {
		return badFormat("the zero Format").err
	}
	return f.err
}

func tooLarge(size uint64, maxFrame int) error {
	return fmt.Errorf("%w: %d bytes, and the maximum is %d", ErrTooLarge, size, maxFrame)
}
