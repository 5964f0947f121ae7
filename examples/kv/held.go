package main

import (
	"slices"

	"github.com/ringloop/ringloop/reactor"
)

// heldReplies are a client's replies that wait for the log, and those that come behind them.
// Meanwhile the client's commands on the store go on, so that a pipeline shares a sync.
type heldReplies struct {
	results []result
	cost    int
	waiting bool                // The log is going to call release.
	closing bool                // The connection closes after the last of them.
	release func(*reactor.Conn) // client.release, bound once.
}

func (h *heldReplies) any() bool { return len(h.results) > 0 }

func (r *result) cost() int { return overhead + len(r.key) + len(r.value) }

// answer replies now if it can, and otherwise holds the reply.
func (cl *client) answer(r *result) {
	if r.after == 0 && !cl.held.any() {
		cl.reply.result(r)
		return
	}
	cl.held.results = append(cl.held.results, *r)
	cl.held.cost += r.cost()
	cl.await()
}

// postpone leaves a request in the input, to be offered again after the log has moved on.
func (cl *client) postpone() (used int) {
	cl.reply.conn.PauseRead()
	cl.await()
	return 0
}

// await has the log call release when the first held reply can go. With none held,
// the client waits for room in the log.
func (cl *client) await() {
	h := &cl.held
	if h.waiting {
		return
	}
	if h.release == nil {
		h.release = cl.release
	}
	h.waiting = true
	w := waiter{client: cl.reply.conn.Handle(), call: h.release}
	if h.any() {
		cl.store.log.awaitSync(w, h.results[0].after)
	} else {
		cl.store.log.awaitRoom(w)
	}
}

// release sends the replies whose fate is known, and takes requests again.
func (cl *client) release(c *reactor.Conn) {
	h := &cl.held
	synced, failure := cl.store.log.progress()
	sent := 0
	for _, r := range h.results {
		// After a failure, values come back that may be far larger than the cost allowed for.
		if failure == nil && r.after > synced || failure != nil && !c.Writable() {
			break
		}
		h.cost -= r.cost()
		sent++
		switch { // If what it rests on has been undone, so is the reply.
		case r.after > synced && r.key != nil:
			key := r.key
			r = result{}
			cl.read(&r, key)
		case r.after > synced:
			r = result{err: failure}
		}
		cl.reply.result(&r)
	}
	h.results, h.waiting = slices.Delete(h.results, 0, sent), false

	switch {
	case h.any() && failure != nil: // OnDrain sends the rest.
		return
	case h.any():
		cl.await()
	case h.closing:
		_ = c.Close()
	case cap(h.results) > worthKeeping:
		h.results = nil
	}
	if !h.closing {
		c.ResumeRead()
	}
}

// closeAfterHeld takes no more requests, and closes once the held replies are sent. It
// returns false if there are none.
func (cl *client) closeAfterHeld() bool {
	if cl.held.any() {
		cl.held.closing = true
		cl.reply.conn.PauseRead()
	}
	return cl.held.any()
}
