package datagram

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"github.com/ringloop/ringloop/internal/endpoint/mailbox"
	"github.com/ringloop/ringloop/internal/selector"
)

// Write queues a copy of p, or refuses it whole.
func (c *Conn) Write(p []byte, to Route) error {
	if c.closing {
		return net.ErrClosed
	}
	d, err := c.address(len(p), to)
	if err != nil {
		return err
	}
	if !c.fits(len(p)+overhead, c.out.cost()) {
		c.drainOwed = true
		return mailbox.ErrUnwritable
	}
	c.enqueue(p, d)
	return nil
}

// fits lets any datagram into an empty queue, so that no setting shuts one out for good.
func (c *Conn) fits(cost, queued int) bool {
	return queued == 0 || queued+cost <= c.MaxOutput
}

// address checks a datagram before it is queued. Any goroutine may call it.
func (c *Conn) address(size int, to Route) (selector.Destination, error) {
	peer := selector.Unmap(to.Peer)
	d := selector.Destination{Route: Route{Peer: peer, Local: to.Local.Unmap()}}
	if !peer.IsValid() || peer == c.Peer {
		// Without an address the kernel uses the route that it has cached.
		peer, d = c.Peer, selector.Destination{}
	}
	limit := MaxSize
	if peer.Addr().Is4() {
		limit -= 20
	}
	switch {
	case !peer.IsValid():
		return d, fmt.Errorf("ringloop: datagram has no peer, and its socket was not dialled: %w", syscall.EDESTADDRREQ)
	case size > limit:
		return d, fmt.Errorf("ringloop: datagram of %d bytes, want at most %d: %w", size, limit, syscall.EMSGSIZE)
	case d.Local == c.Local.Addr() || d.Local.IsMulticast(): // A multicast address cannot be a source.
		d.Local = netip.Addr{}
	case d.Local.IsValid() && d.Local.Is4() != peer.Addr().Is4():
		return d, fmt.Errorf("ringloop: datagram from %v to %v: %w", d.Local, peer, syscall.EAFNOSUPPORT)
	}
	var err error
	if zone := d.Peer.Addr().Zone(); zone != "" {
		d.PeerZone, err = c.shared.system.ZoneIndex(zone)
	}
	if zone := d.Local.Zone(); zone != "" && err == nil {
		d.LocalZone, err = c.shared.system.ZoneIndex(zone)
	}
	return d, err
}

// Queued returns the size of the datagrams that have yet to reach the kernel.
func (c *Conn) Queued() int { return c.out.cost() - overhead*c.out.len() }

func (c *Conn) enqueue(p []byte, to selector.Destination) {
	before := c.out.footprint()
	c.out = c.out.push(p, to, false)
	c.shared.Buffered += c.out.footprint() - before
	c.shared.QueuedOutput += len(p)
	c.Touch()
}

// dequeue removes the first n datagrams, and returns their size.
func (c *Conn) dequeue(n int) (size int) {
	queued, before := c.Queued(), c.out.footprint()
	c.out, c.retried, c.singles = c.out.pop(n), false, max(c.singles-n, 0)
	size = queued - c.Queued()
	c.shared.Buffered += c.out.footprint() - before
	c.shared.QueuedOutput -= size
	return size
}

// transmit sends up to datagramsInARow of the queue.
func (c *Conn) transmit() {
	room := datagramsInARow
	for call := 0; call < batchesInARow && room > 0 && c.out != nil && !c.blocked; call++ {
		batch := c.nextBatch(room)
		c.shared.Calls++
		sent, err := c.shared.system.SendDatagrams(c.fd, batch)
		for i := range sent {
			count := batch[i].Count()
			room -= count
			c.shared.BytesWritten += uint64(c.dequeue(count))
		}
		beganWithRun := batch[0].Size > 0
		clear(batch)
		switch {
		case errors.Is(err, syscall.EAGAIN):
			c.blocked = true
			c.checkErrors = true // A queued error would end each poll for room at once.
		case err != nil:
			c.sendFailed(err, beganWithRun)
		case sent < len(batch): // An ICMP error may have stopped it.
			c.checkErrors = true
		}
	}
}

// nextBatch lends up to limit queued datagrams as messages. A run crosses the network stack
// once, so it costs little more than one datagram.
func (c *Conn) nextBatch(limit int) []selector.Outgoing {
	longest := selector.MaxRun
	if !c.sendsRuns || c.singles > 0 {
		longest = 1
	}
	batch := c.shared.batch[:0]
	for i, end := 0, min(c.out.len(), limit); i < end && len(batch) < selector.MaxBatch; {
		out, count := c.out.message(i, min(longest, end-i))
		batch = append(batch, out)
		i += count
	}
	return batch
}
