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

// Pool recycles chunks. The zero value is ready.
type Pool struct {
	lent int
	free [largestClass + 1]freeList // Class 0 has those without a store.
}

type freeList struct {
	first *chunk
	count int
}

// Lent returns how many chunks are in use.
func (p *Pool) Lent() int { return p.lent }

// get returns an empty chunk with room for n bytes, or with no store if n is 0.
func (p *Pool) get(n int) *chunk {
	p.lent++
	class, size := classOf(n)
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

func (p *Pool) put(c *chunk) {
	p.lent--
	c.endLoan()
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
