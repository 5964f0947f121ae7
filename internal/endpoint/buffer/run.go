package buffer

import (
	"math/bits"

	"github.com/ringloop/ringloop/internal/race"
)

// Run is a FIFO of bytes that stay in one piece, for a handler to parse. Its
// memory is at most twice what it holds, or the smallest chunk, and each byte costs
// constant time on average. The zero value is empty.
type Run struct{ c *chunk }

// Bytes returns the bytes, valid until the next change.
func (r *Run) Bytes() []byte {
	if r.c == nil {
		return nil
	}
	return r.c.bytes[:len(r.c.bytes):len(r.c.bytes)]
}

// Len returns the number of bytes.
func (r *Run) Len() int { return len(r.Bytes()) }

// Footprint returns the memory that the run keeps in use.
func (r *Run) Footprint() int {
	if r.c == nil {
		return 0
	}
	return r.c.footprint()
}

// Append copies p to the back.
func (r *Run) Append(pool *Pool, p []byte) {
	switch old, total := r.c, r.Len()+len(p); {
	case len(p) == 0:
		return
	case old == nil:
		r.c = pool.get(total)
	case total > len(old.store):
		r.move(pool, 1<<bits.Len(uint(total-1)))
	case total > cap(old.bytes):
		r.move(pool, withSlack(total))
	}
	r.c.bytes = append(r.c.bytes, p...)
}

// Prepend copies the pieces to the front, in their order. It moves all that the run holds.
func (r *Run) Prepend(pool *Pool, pieces ...[]byte) {
	var joined Run
	for _, p := range pieces {
		joined.Append(pool, p)
	}
	joined.Append(pool, r.Bytes())
	r.Release(pool)
	*r = joined
}

// Discard drops the first n bytes.
func (r *Run) Discard(pool *Pool, n int) {
	if r.c == nil {
		return
	}
	race.Poison(r.c.bytes[:n])
	r.c.bytes = r.c.bytes[n:]
	switch left, size := len(r.c.bytes), len(r.c.store); {
	case left == 0:
		pool.put(r.c)
		r.c = nil
	case size > smallest && 2*left < size:
		r.move(pool, withSlack(left))
	}
}

// withSlack returns a size for n bytes that stays right until many have come or
// gone, which pays for the move.
func withSlack(n int) int { return n + n/2 }

func (r *Run) move(pool *Pool, size int) {
	old := r.c
	r.c = pool.get(size)
	r.c.bytes = append(r.c.bytes, old.bytes...)
	pool.put(old)
}

// Release empties the run.
func (r *Run) Release(pool *Pool) { r.Discard(pool, r.Len()) }
