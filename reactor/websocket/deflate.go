package websocket

import (
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"sync"
)

const (
	// minCompressed is the size of the smallest message that is worth compressing by itself.
	minCompressed = 256

	// flushMarker ends a flush. The sender leaves it off (RFC 7692, section 7.2.1).
	flushMarker = "\x00\x00\xff\xff"
	// streamEnd puts it back, and adds an empty final block, at which package flate stops.
	streamEnd = flushMarker + "\x01" + flushMarker

	// maxFinalBlocks bounds those inside one message, since the window is copied after each.
	maxFinalBlocks = 1024
)

// maxDeflated is the most that a message of this size may take when it is compressed. Data that
// does not compress grows, by an eighth if it is given the fixed Huffman codes.
func maxDeflated(size int64) int64 { return size + size/8 + size/64 + 64 }

// deflater is a compressor, whose tables take about a megabyte.
type deflater struct {
	writer *flate.Writer
	out    buffer
}

var spareDeflaters = sync.Pool{New: func() any {
	d := new(deflater)
	d.writer, _ = flate.NewWriter(&d.out, flate.BestSpeed) // It fails only for a bad level.
	return d
}}

// deflate returns the payload for p compressed, which the caller must release, or nil if that
// would be no shorter.
func deflate(p []byte) *buffer {
	d, b := spareDeflaters.Get().(*deflater), newBuffer(len(p)/4)
	d.out = *b
	d.writer.Reset(&d.out)
	_, _ = d.writer.Write(p) // A buffer takes everything.
	_ = d.writer.Flush()
	b.bytes, d.out = d.out.bytes[:len(d.out.bytes)-len(flushMarker)], buffer{}
	spareDeflaters.Put(d)
	if len(b.bytes) >= len(p) {
		b.release()
		return nil
	}
	return b
}

// inflater is a decompressor, with what it reads.
type inflater struct {
	reader io.Reader
	source deflated
	probe  [1]byte
}

var spareInflaters sync.Pool

// inflate returns the message that payload holds, which the caller must release.
// It gives up at the first byte past limit.
func inflate(payload []byte, limit int64) (*buffer, error) {
	b := newBuffer(len(payload))
	if len(payload) == 0 {
		return b, nil
	}
	f := newInflater(payload)
	defer f.release()
	if err := f.readAll(b, limit); err != nil {
		b.release()
		return nil, err
	}
	return b, nil
}

func newInflater(payload []byte) *inflater {
	f, ok := spareInflaters.Get().(*inflater)
	if !ok {
		f = new(inflater)
		f.reader = flate.NewReader(&f.source)
	}
	f.source = deflated{payload, streamEnd}
	_ = f.reader.(flate.Resetter).Reset(&f.source, nil) // It never fails.
	return f
}

func (f *inflater) release() {
	f.source = deflated{}
	spareInflaters.Put(f)
}

// readAll goes on after a final block, at which package flate stops (RFC 7692, section 7.2.1).
func (f *inflater) readAll(b *buffer, limit int64) error {
	for range maxFinalBlocks {
		if err := f.readToFinalBlock(b, limit); err != nil {
			return err
		}
		if len(f.source.payload) <= 1 { // One byte pads the last (section 7.2.3.4).
			return nil
		}
		_ = f.reader.(flate.Resetter).Reset(&f.source, b.bytes) // It never fails.
	}
	return violation("a compressed message has too many final blocks")
}

func (f *inflater) readToFinalBlock(b *buffer, limit int64) (err error) {
	for err == nil {
		var n int
		room := b.bytes[len(b.bytes):min(int64(cap(b.bytes)), limit)]
		if len(room) > 0 {
			n, err = f.reader.Read(room)
			b.bytes = b.bytes[:len(b.bytes)+n]
			continue
		}
		n, err = f.reader.Read(f.probe[:]) // A message that just fits must not double the buffer.
		if int64(len(b.bytes)+n) > limit {
			return tooLarge(limit)
		}
		_, _ = b.Write(f.probe[:n])
	}
	if !errors.Is(err, io.EOF) {
		return violation(fmt.Sprintf("a compressed message does not inflate: %v", err))
	}
	return nil
}

// deflated is a payload with its streamEnd. Being a [flate.Reader] spares it a bufio.Reader.
type deflated struct {
	payload []byte
	end     string
}

func (d *deflated) Read(p []byte) (n int, err error) {
	switch {
	case len(d.payload) > 0:
		n = copy(p, d.payload)
		d.payload = d.payload[n:]
	case len(d.end) > 0:
		n = copy(p, d.end)
		d.end = d.end[n:]
	default:
		err = io.EOF
	}
	return n, err
}

func (d *deflated) ReadByte() (b byte, err error) {
	switch {
	case len(d.payload) > 0:
		b, d.payload = d.payload[0], d.payload[1:]
	case len(d.end) > 0:
		b, d.end = d.end[0], d.end[1:]
	default:
		err = io.EOF
	}
	return b, err
}
