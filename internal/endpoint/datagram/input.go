package datagram

import (
	"errors"
	"syscall"

	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/selector"
)

// receive delivers up to datagramsInARow of what is waiting. The next poll finds the rest.
func (c *Conn) receive() {
	for call := 0; call < batchesInARow && c.held == nil && !c.closing; call++ {
		// If runs stay as long as the last, these messages fit the share and none is held.
		limit := min(c.share()/c.runLength, selector.MaxBatch)
		if limit == 0 {
			return
		}
		c.shared.Calls++
		batch, err := c.shared.system.ReceiveDatagrams(c.fd, limit)
		switch {
		case errors.Is(err, syscall.EAGAIN):
			if call == 0 { // There was no input, so an error may have ended the poll.
				c.checkErrors = true
			}
			return
		case err != nil:
			// A full receive buffer leaves no room for the details of an ICMP error.
			if !c.collectErrors() {
				c.reportError("read", Route{}, err)
			}
			continue
		}
		c.runLength = 1
		for i := range batch {
			c.runLength = max(c.runLength, min(batch[i].Count(), datagramsInARow))
			c.deliver(&batch[i])
		}
		if len(batch) < limit {
			return
		}
	}
}

// share returns how many more datagrams the handler may get in this turn.
func (c *Conn) share() int {
	if turn := c.shared.table.Turn(); turn != c.turn {
		c.turn, c.offered = turn, 0
	}
	return datagramsInARow - c.offered
}

// deliver offers the datagrams of one message, and holds those that exceed the share.
func (c *Conn) deliver(in *selector.Incoming) {
	from, left := in.From, len(in.Data)
	if !from.Local.IsValid() && !c.Local.Addr().IsUnspecified() {
		from.Local = c.Local.Addr()
	}
	for data := range in.Datagrams() {
		left -= len(data)
		truncated := len(data) > c.MaxPacket || left == 0 && in.Truncated
		data = data[:min(len(data), c.MaxPacket)]
		switch {
		case c.closing:
			return
		case c.share() > 0:
			c.offer(data, from, truncated)
		default:
			c.hold(data, from, truncated)
		}
	}
}

// offer gives the handler one datagram.
func (c *Conn) offer(data []byte, from Route, truncated bool) {
	c.offered++
	c.shared.BytesRead += uint64(len(data))
	_ = c.Guard(func() { c.events.Packet(data[:len(data):len(data)], from, truncated) })
	race.Poison(data)
	// Replies leave after each batch's worth, and sooner if they could overflow the queue.
	if c.offered%selector.MaxBatch == 0 || c.out.cost() > c.MaxOutput/2 {
		c.transmit()
	}
}

// hold copies a datagram for a later turn, since another socket will use the receive buffers.
func (c *Conn) hold(data []byte, from Route, truncated bool) {
	before := c.held.footprint()
	c.held = c.held.push(data, selector.Destination{Route: from}, truncated)
	c.shared.Buffered += c.held.footprint() - before
}

func (c *Conn) unhold(n int) {
	before := c.held.footprint()
	c.held = c.held.pop(n)
	c.shared.Buffered += c.held.footprint() - before
}

// offerHeld spends the turn's share on what earlier turns have left.
func (c *Conn) offerHeld() {
	for c.held != nil && !c.closing && c.share() > 0 {
		data, from, truncated := c.held.head()
		c.offer(data, from, truncated)
		c.unhold(1)
	}
}
