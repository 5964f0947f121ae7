package datagram

import "net"

// collectErrors reports the ICMP errors in the socket's error queue, and returns
// whether there were any.
func (c *Conn) collectErrors() (found bool) {
	for range datagramsInARow {
		c.shared.Calls++
		e, ok := c.shared.system.TakeDatagramError(c.fd)
		c.checkErrors = ok
		if !ok {
			break
		}
		if e.ICMP { // A local one was also the result of its send.
			found = true
			c.reportError("write", Route{Peer: e.Peer}, e.Errno)
		}
	}
	return found
}

// sendFailed finds out which datagram err is about. An ICMP error fails the next send,
// whoever that is for, so a datagram is dropped only when it fails twice by itself.
//
// The refusal of a run says nothing about its datagrams. Its errno depends on the kernel's
// version, the route's MTU and the device, so any errno leads to sending them singly.
func (c *Conn) sendFailed(err error, wasRun bool) {
	switch {
	case c.collectErrors():
	case wasRun:
		c.singles = singlesAfterRefusal
	case !c.retried:
		c.retried = true
	default:
		_, to, _ := c.out.head()
		c.dequeue(1)
		c.reportError("write", to, err)
	}
}

// reportError calls the handler's OnError.
func (c *Conn) reportError(op string, route Route, cause error) {
	err := &net.OpError{Op: op, Net: "udp", Source: net.UDPAddrFromAddrPort(c.Local), Err: cause}
	if route.Peer.IsValid() {
		err.Addr = net.UDPAddrFromAddrPort(route.Peer)
	} else if c.Peer.IsValid() {
		err.Addr = net.UDPAddrFromAddrPort(c.Peer)
	}
	_ = c.Guard(func() { c.events.Error(err) })
}
