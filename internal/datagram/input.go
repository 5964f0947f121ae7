package datagram

import (
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/race"
)

// receive delivers the socket's share of what is waiting. The next poll finds the rest.
func (c *Conn) receive() {
	if c.shared.in == nil {
		c.shared.in = newReceiveBatch()
	}
	for call := 0; call < share && !c.closing; call++ {
		c.shared.Calls++
		n, errno := c.shared.in.receive(c.fd, c.MaxPacket)
		switch {
		case errno == unix.EAGAIN:
			c.suspect = c.suspect || call == 0 // What else made it ready?
			return
		case errno != 0:
			// A full receive buffer leaves no room for the details of an ICMP error.
			if !c.collectErrors() {
				c.tell("read", Route{}, os.NewSyscallError("recvmmsg", errno))
			}
			continue
		}
		c.deliver(n)
		if n < batchSize {
			return
		}
		c.transmit()
	}
}

func (c *Conn) deliver(n int) {
	for i := 0; i < n && !c.closing; i++ {
		data, from, truncated := c.shared.in.received(i)
		if !from.Local.IsValid() && !c.wildcard() {
			from.Local = c.Local.Addr()
		}
		c.shared.BytesRead += uint64(len(data))
		_ = c.Guard(func() { c.events.Packet(data, from, truncated) })
		race.Poison(data)
		if c.out.cost() > c.MaxOutput/2 { // Or large replies would overflow the queue within a batch.
			c.transmit()
		}
	}
}

// collectErrors passes on the ICMP errors that the kernel has kept, and reports
// whether there were any.
func (c *Conn) collectErrors() (found bool) {
	for range share * batchSize {
		c.shared.Calls++
		peer, errno, remote, ok := nextError(c.fd)
		if c.suspect = ok; !ok {
			break
		}
		if remote { // A local one was also the result of its send.
			found = true
			c.tell("write", Route{Peer: peer}, errno)
		}
	}
	return found
}

func (c *Conn) tell(op string, route Route, cause error) {
	err := &net.OpError{Op: op, Net: "udp", Source: net.UDPAddrFromAddrPort(c.Local), Err: cause}
	if route.Peer.IsValid() {
		err.Addr = net.UDPAddrFromAddrPort(route.Peer)
	} else if c.Peer.IsValid() {
		err.Addr = net.UDPAddrFromAddrPort(c.Peer)
	}
	_ = c.Guard(func() { c.events.Error(err) })
}
