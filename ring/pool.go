//go:build linux && (amd64 || arm64)

package ring

import (
	"github.com/ringloop/ringloop/internal/platform/uring"
	"github.com/ringloop/ringloop/internal/selector"
)

// turnBytes is roughly how much input a pool takes in one turn, unless one receive is
// more. It should stay in the cache along with the answers and the kernel's copies of both.
const turnBytes = 128 << 10

// pool is a buffer ring and the receives that wait to be armed on it.
//
// The kernel takes buffers in a circle, so a full ring would cycle through all of
// its memory. The pool provides only what a turn needs, most recently used first.
type pool struct {
	buffers    *uring.BufferRing
	spare      []uint16        // Neither in the ring nor lent.
	provided   int             // In the ring, or behind a CQE that is still to be read.
	receives   int             // Queued or in the kernel.
	perReceive int             // Buffers that one receive is likely to use in a turn.
	meanSize   int             // A running mean of the size of a receive.
	queue      []selector.Slot // Each slot once at most.
}

func (p *pool) open(r *uring.Ring, c class, count, size int) (err error) {
	p.perReceive = 1
	if c == ordinary {
		p.perReceive = 2 // Multishot picks its next buffer before it finds the socket empty.
	}
	p.meanSize, p.spare = size/2, make([]uint16, count)
	for i := range p.spare {
		p.spare[i] = uint16(count - 1 - i)
	}
	p.buffers, err = r.NewBufferRing(uint16(c), count, size)
	return err
}

// refill fills the ring for a turn, and returns how many buffers it holds.
func (p *pool) refill() int {
	want := min(p.perReceive*p.receives, max(turnBytes/max(p.meanSize, 1), p.perReceive))
	for ; p.provided < want && len(p.spare) > 0; p.provided++ {
		last := len(p.spare) - 1
		p.buffers.Provide(p.spare[last])
		p.spare = p.spare[:last]
	}
	p.buffers.Publish()
	return p.provided
}

// lend returns the n bytes that the kernel put in a buffer.
func (p *pool) lend(id uint16, n int) []byte {
	p.meanSize += (n - p.meanSize) >> 3
	return p.buffers.Bytes(id, n)
}

func (p *pool) takeBack(id uint16) {
	p.provided--
	p.spare = append(p.spare, id)
}
