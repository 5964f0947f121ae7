package websocket

import (
	"math/bits"
	"sync"
)

// minBuffer is the capacity of the smallest buffer. The others are its multiples by powers of two.
const minBuffer = 256

// buffer is pooled bytes. A connection holds one only while a message is partly there.
type buffer struct{ bytes []byte }

// spareBuffers has a pool for each capacity, so that a small message never holds a large
// buffer. The collector empties those that go unused.
var spareBuffers [bits.UintSize]sync.Pool

func sizeClass(size int) int { return bits.Len(uint(max(size, minBuffer) - 1)) }

// newBuffer returns an empty buffer with room for size bytes, and less than twice that.
func newBuffer(size int) *buffer {
	class := sizeClass(size)
	if b, ok := spareBuffers[class].Get().(*buffer); ok {
		return b
	}
	return &buffer{make([]byte, 0, 1<<class)}
}

func (b *buffer) release() {
	b.bytes = b.bytes[:0]
	spareBuffers[sizeClass(cap(b.bytes))].Put(b)
}

// reserve makes room for n more bytes.
func (b *buffer) reserve(n int) {
	if n > cap(b.bytes)-len(b.bytes) {
		other := newBuffer(len(b.bytes) + n)
		b.bytes, other.bytes = append(other.bytes, b.bytes...), b.bytes
		other.release()
	}
}

// Write appends p, and never fails.
func (b *buffer) Write(p []byte) (int, error) {
	b.reserve(len(p))
	b.bytes = append(b.bytes, p...)
	return len(p), nil
}
