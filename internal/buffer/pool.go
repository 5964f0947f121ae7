// Package buffer holds a loop's bytes between the kernel and the handlers, in
// recycled chunks, so that a message allocates nothing and an idle connection
// holds nothing. A Pool, and all that is taken from it, belongs to one loop.
package buffer

import (
	"math/bits"
	"sync"

	"github.com/ringloop/ringloop/internal/race"
)

// Chunks come in powers of two, and a class is the exponent.
const (
	smallest = 8  // 256 B.
	largest  = 16 // 64 KiB, the most that a Pool keeps for itself.

	keptPerClass = 1 << 20 // Bytes. The rest go to surplus.
)

// surplus has the chunks that no Pool keeps, until the collector takes them.
var surplus [bits.UintSize]sync.Pool

// chunk is a window on some bytes, which are its own unless store is nil.
type chunk struct {
	bytes []byte
	store []byte
	next  *chunk
}

// Pool recycles chunks. The zero value is ready.
type Pool struct {
	free  [largest + 1]*chunk // Class 0 has those without a store.
	count [largest + 1]int
	lent  int
}

// Lent returns how many chunks are in use.
func (p *Pool) Lent() int { return p.lent }

// get returns an empty chunk with room for n bytes, or with no store if n is 0.
func (p *Pool) get(n int) *chunk {
	p.lent++
	class := classOf(n)
	if class <= largest && p.free[class] != nil {
		c := p.free[class]
		p.free[class], c.next = c.next, nil
		p.count[class]--
		return c
	}
	if c, ok := surplus[class].Get().(*chunk); ok {
		return c
	}
	if class == 0 {
		return new(chunk)
	}
	store := make([]byte, 1<<class)
	return &chunk{bytes: store[:0], store: store}
}

func (p *Pool) put(c *chunk) {
	p.lent--
	race.Poison(c.store)
	c.bytes, c.next = c.store[:0], nil
	class := classOf(len(c.store))
	if class > largest || p.count[class] >= keptPerClass>>max(class, smallest) {
		surplus[class].Put(c)
		return
	}
	c.next, p.free[class] = p.free[class], c
	p.count[class]++
}

func classOf(n int) int {
	if n == 0 {
		return 0
	}
	return max(bits.Len(uint(n-1)), smallest)
}
