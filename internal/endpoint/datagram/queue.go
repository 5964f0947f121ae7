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
	to         selector.Destination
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

// at lends a datagram until the next push.
func (q *queue) at(i int) ([]byte, selector.Destination) {
	it := &q.items[q.first+i]
	return q.bytes[it.start:it.end], it.to
}

func (q *queue) push(p []byte, to selector.Destination) *queue {
	if q == nil {
		q = spareQueues.Get().(*queue)
	} else if popped := q.items[q.first].start + overhead*q.first; popped > q.cost() {
		q.compact()
	}
	q.items = append(q.items, item{len(q.bytes), len(q.bytes) + len(p), to})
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

func (q *queue) pop() *queue {
	q.first++
	if q.len() > 0 {
		return q
	}
	*q = queue{bytes: q.bytes[:0], items: q.items[:0]}
	spareQueues.Put(q)
	return nil
}
