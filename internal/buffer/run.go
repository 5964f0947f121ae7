package buffer

import "github.com/ringloop/ringloop/internal/race"

// Run is a FIFO of bytes that stay in one piece, for a handler to parse. Its
// memory is under eight times the most it has held, and each byte costs constant
// time on average. The zero value is empty.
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

// Append copies p to the back.
func (r *Run) Append(pool *Pool, p []byte) {
	switch old := r.c; {
	case len(p) == 0:
		return
	case old == nil:
		r.c = pool.get(len(p))
	case len(p) > cap(old.bytes)-len(old.bytes):
		// Room for as much again pays for the move.
		class := classOf(len(old.bytes) + max(len(p), len(old.bytes)))
		if class > largest {
			class += class % 2 // Large moves miss the cache, so they are half as frequent.
		}
		r.move(pool, 1<<class)
	}
	r.c.bytes = append(r.c.bytes, p...)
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
	case size > 1<<largest && left < size/16: // Or a stray byte could keep megabytes.
		r.move(pool, left)
	}
}

func (r *Run) move(pool *Pool, size int) {
	old := r.c
	r.c = pool.get(size)
	r.c.bytes = append(r.c.bytes, old.bytes...)
	pool.put(old)
}

// Release empties the run.
func (r *Run) Release(pool *Pool) { r.Discard(pool, r.Len()) }
