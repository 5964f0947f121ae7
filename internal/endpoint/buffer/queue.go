package buffer

// Queue is a FIFO of bytes that never moves them, so the kernel can read the
// front while the back grows. The zero value is empty.
type Queue struct {
	head, tail *chunk
	size       int
}

// Len returns the number of bytes.
func (q *Queue) Len() int { return q.size }

// Footprint returns the memory that the queue keeps in use: the pool's, and what is on
// loan to it. Its share of the latter is an equal part with the loan's other holders.
// It takes time for each chunk.
func (q *Queue) Footprint() (own, lent, share int) {
	for c := q.head; c != nil; c = c.next {
		own += c.footprint()
		if c.loan != nil {
			size := c.loan.Lender.LoanSize()
			lent += size
			share += size / c.loan.holders
		}
	}
	return own, lent, share
}

// Append copies p to the back.
func (q *Queue) Append(pool *Pool, p []byte) {
	for len(p) > 0 {
		t := q.tail
		if t == nil || len(t.bytes) == cap(t.bytes) {
			// Chunks grow with the queue, so a long one is few of them, but slowly, so
			// the last wastes little. After lent bytes they start small again, or each
			// header between two would waste one.
			want := len(p)
			if t != nil {
				want = max(want, min(q.size, 9*len(t.store))/8)
			}
			t = q.push(pool.get(min(want, largest)))
		}
		n := min(len(p), cap(t.bytes)-len(t.bytes))
		t.bytes = append(t.bytes, p[:n]...)
		q.size += n
		p = p[n:]
	}
}

// Borrow puts p itself at the back. It must not be empty. Unless loan is nil, the queue
// holds it for as long as it has any of p.
func (q *Queue) Borrow(pool *Pool, p []byte, loan *Loan) {
	c := q.push(pool.get(0))
	c.bytes = p[:len(p):len(p)]
	c.beginLoan(loan)
	q.size += len(p)
}

func (q *Queue) push(c *chunk) *chunk {
	if q.tail == nil {
		q.head = c
	} else {
		q.tail.next = c
	}
	q.tail = c
	return c
}

// Front appends the first pieces to bufs, within its capacity and limit bytes.
// They stay valid until they are discarded.
func (q *Queue) Front(bufs [][]byte, limit int) [][]byte {
	for c := q.head; c != nil && limit > 0 && len(bufs) < cap(bufs); c = c.next {
		n := min(len(c.bytes), limit)
		bufs = append(bufs, c.bytes[:n])
		limit -= n
	}
	return bufs
}

// Discard drops the first n bytes.
func (q *Queue) Discard(pool *Pool, n int) {
	q.size -= n
	for n > 0 {
		c := q.head
		if n < len(c.bytes) {
			c.bytes = c.bytes[n:]
			return
		}
		n -= len(c.bytes)
		q.head = c.next
		if q.head == nil {
			q.tail = nil
		}
		pool.put(c)
	}
}

// Release empties the queue. If the kernel may still be reading it, its chunks
// must not be reused, and are left to the collector.
func (q *Queue) Release(pool *Pool, reuse bool) {
	if reuse {
		q.Discard(pool, q.size)
	}
	for c := q.head; c != nil; c = c.next {
		pool.forget(c)
	}
	*q = Queue{}
}
