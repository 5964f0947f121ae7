package datagram

import (
	"sync"

	"github.com/ringloop/ringloop/internal/selector"
)

// overhead is what a queued datagram costs beyond its bytes, so that a bound in
// bytes holds for empty ones too.
const overhead = 96

// queue is a FIFO of datagrams. The empty one is nil, so an idle socket holds no buffer.
type queue struct {
	bytes []byte
	items []item
	first int // Items before it have been popped.
}

type item struct {
	start, end int
	to         selector.Destination // For input, where it came from.
	truncated  bool
}

var spareQueues = sync.Pool{New: func() any { return new(queue) }}

func (q *queue) len() int {
	if q == nil {
		return 0
	}
	return len(q.items) - q.first
}

func (q *queue) cost() int {
	if q == nil {
		return 0
	}
	return len(q.bytes) - q.items[q.first].start + overhead*q.len()
}

// footprint returns the memory that the queue has put to use. A recycled capacity is not
// this socket's doing, and connections must not be ended for it.
func (q *queue) footprint() int {
	if q == nil {
		return 0
	}
	return len(q.bytes) + overhead*len(q.items)
}

// head lends the first datagram until the next push or pop.
func (q *queue) head() (data []byte, route Route, truncated bool) {
	it := &q.items[q.first]
	return q.bytes[it.start:it.end], it.to.Route, it.truncated
}

// message lends datagram i, and those of the next limit-1 that make a run with it.
func (q *queue) message(i, limit int) (out selector.Outgoing, count int) {
	items := q.items[q.first+i:]
	first := &items[0]
	size, end := first.end-first.start, first.end
	for count = 1; count < min(limit, len(items)); count++ {
		next := &items[count]
		afterShort := end-first.start < count*size
		if n := next.end - end; n == 0 || n > size || afterShort || next.to != first.to || next.end-first.start > selector.MaxRunBytes {
			break
		}
		end, out.Size = next.end, size
	}
	out.Data, out.To = q.bytes[first.start:end], first.to
	return out, count
}

func (q *queue) push(p []byte, to selector.Destination, truncated bool) *queue {
	if q == nil {
		q = spareQueues.Get().(*queue)
	} else if popped := q.items[q.first].start + overhead*q.first; popped > q.cost() {
		q.compact()
	}
	q.items = append(q.items, item{len(q.bytes), len(q.bytes) + len(p), to, truncated})
	q.bytes = append(q.bytes, p...)
	return q
}

// compact keeps a queue that never empties from growing for ever.
func (q *queue) compact() {
	shift := q.items[q.first].start
	q.bytes = append(q.bytes[:0], q.bytes[shift:]...)
	q.items, q.first = append(q.items[:0], q.items[q.first:]...), 0
	for i := range q.items {
		q.items[i].start -= shift
		q.items[i].end -= shift
	}
}

// pop removes the first n datagrams.
func (q *queue) pop(n int) *queue {
	q.first += n
	if q.len() > 0 {
		return q
	}
	*q = queue{bytes: q.bytes[:0], items: q.items[:0]}
	spareQueues.Put(q)
	return nil
}
