// Package buffer holds a loop's bytes between the kernel and the handlers, in
// recycled chunks, so that a message allocates nothing and an idle connection
// holds nothing. A Pool, and all that is taken from it, belongs to one loop.
package buffer

import (
	"math/bits"
	"sync"

	"github.com/ringloop/ringloop/internal/race"
)

// Chunks come in eight sizes for each power of two, so one is at most an eighth
// larger than was asked for. Classes number the sizes from 1.
const (
	smallest     = 256
	largest      = 64 << 10 // The most that a Pool keeps for itself.
	largestClass = 65

	chunkSize = 80 // Of the struct, which is all that borrowed bytes cost.
)

// surplus has the chunks that no Pool keeps, until the collector takes them.
var surplus [8 * bits.UintSize]sync.Pool

// chunk is a window on some bytes, which are its own unless store is nil.
type chunk struct {
	bytes []byte
	store []byte
	next  *chunk
	loan  *Loan // Of borrowed bytes. It may be nil.
	class int
}

// footprint returns the memory that the pool has lent with c.
func (c *chunk) footprint() int { return max(len(c.store), chunkSize) }

// Pool recycles chunks. The zero value is ready.
type Pool struct {
	lent int
	held int                        // The footprint of the lent chunks.
	peak int                        // The most held since TakeFall.
	free [largestClass + 1]freeList // Class 0 has those without a store.
}

type freeList struct {
	first *chunk
	count int
}

// Lent returns how many chunks are in use.
func (p *Pool) Lent() int { return p.lent }

// Held returns the capacity of the chunks in use. Borrowed bytes are not among it.
func (p *Pool) Held() int { return p.held }

// TakeFall returns how far Held is below its peak since the last call.
func (p *Pool) TakeFall() int {
	fall := p.peak - p.held
	p.peak = p.held
	return fall
}

// Trim leaves the chunks that are not in use to the collector.
func (p *Pool) Trim() { clear(p.free[:]) }

// get returns an empty chunk with room for n bytes, or with no store if n is 0.
func (p *Pool) get(n int) *chunk {
	class, size := classOf(n)
	p.lent++
	p.held += max(size, chunkSize)
	p.peak = max(p.peak, p.held)
	if class <= largestClass && p.free[class].first != nil {
		free := &p.free[class]
		c := free.first
		free.first, c.next = c.next, nil
		free.count--
		return c
	}
	if c, ok := surplus[class].Get().(*chunk); ok {
		return c
	}
	if class == 0 {
		return new(chunk)
	}
	store := make([]byte, size)
	return &chunk{bytes: store[:0], store: store, class: class}
}

// forget stops counting a chunk as lent.
func (p *Pool) forget(c *chunk) {
	p.lent--
	p.held -= c.footprint()
	c.endLoan()
}

func (p *Pool) put(c *chunk) {
	p.forget(c)
	race.Poison(c.store)
	c.bytes, c.next = c.store[:0], nil
	size := max(len(c.store), smallest)
	if size > largest || p.free[c.class].count*size >= kept(size) {
		surplus[c.class].Put(c)
		return
	}
	free := &p.free[c.class]
	c.next, free.first = free.first, c
	free.count++
}

// kept returns how many bytes a Pool keeps in chunks of one size. Powers of two
// are the most used. All sizes together come to under 18 MiB.
func kept(size int) int {
	if size&(size-1) == 0 {
		return 1 << 20
	}
	return 128 << 10
}

// classOf returns the first class with room for n bytes, and its size.
func classOf(n int) (class, size int) {
	switch {
	case n == 0:
		return 0, 0
	case n <= smallest:
		return 1, smallest
	}
	shift := bits.Len(uint(n-1)) - 4
	steps := (n-1)>>shift + 1 // From 9 to 16.
	return 8*shift + steps - 47, steps << shift
}
