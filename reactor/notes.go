package reactor

import (
	"net"
	"sync/atomic"
)

// notes is what few connections need above their stream. Apart from local, it belongs to the loop.
type notes struct {
	local  atomic.Pointer[net.TCPAddr] // From SetAddrs, or of a dial once it is asked for.
	values *keyedList
	onIdle func(c *Conn, times int) (keep bool)

	subscriber *subscriber // Nil unless it has a subscription.
}

// ensureNotes may be called by any goroutine, as LocalAddr may.
func (c *Conn) ensureNotes() *notes {
	if c.notes.Load() == nil {
		c.notes.CompareAndSwap(nil, new(notes))
	}
	return c.notes.Load()
}
