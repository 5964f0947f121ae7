package sim

import (
	"bytes"
	"net/netip"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

const (
	// udpBuffer is how many datagrams a send buffer holds, and how many datagrams and
	// errors together a receive buffer does. Several batches fit.
	udpBuffer = 200
	// maxMerged is the size up to which Faults.Merge grows a message.
	maxMerged = 64 << 10
)

// Datagram is a datagram on the simulated network.
type Datagram struct {
	Data     []byte
	From, To netip.AddrPort
}

// udpSocket follows a Linux UDP socket that has IP_RECVERR on. The network loses
// nothing and keeps order, but a full receive buffer drops what arrives.
type udpSocket struct {
	k           *Kernel
	local, peer netip.AddrPort
	unbounded   bool // It is a test's, and drops nothing.
	stalled     bool // Nothing leaves the send buffer.
	closed      bool

	unsent, unread []Datagram
	errors         []selector.DatagramError
	errno          syscall.Errno // For the next receive or send.
	icmp           ICMPCounts
}

// bindUDP picks a port if local has none. It returns nil if local is taken.
func (k *Kernel) bindUDP(local, peer netip.AddrPort) *udpSocket {
	if local.Port() == 0 {
		local = k.ephemeral(selector.Address{IP: local}).IP
	}
	if k.udpPorts[local] != nil {
		return nil
	}
	k.udpPorts[local] = &udpSocket{k: k, local: local, peer: peer}
	return k.udpPorts[local]
}

// receiverOf returns the socket that d is for, or nil.
func (k *Kernel) receiverOf(d Datagram) *udpSocket {
	for _, ip := range []netip.Addr{d.To.Addr(), netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		if u := k.udpPorts[netip.AddrPortFrom(ip, d.To.Port())]; u != nil && (!u.peer.IsValid() || u.peer == d.From) {
			return u
		}
	}
	return nil
}

func (u *udpSocket) events() (ev selector.Events) {
	if u.errno != 0 || len(u.errors) > 0 {
		return selector.Readable | selector.Writable | selector.Failed
	}
	if len(u.unread) > 0 {
		ev |= selector.Readable
	}
	if len(u.unsent) < udpBuffer {
		ev |= selector.Writable
	}
	return ev
}

func (u *udpSocket) hasRoom() bool { return u.unbounded || len(u.unread)+len(u.errors) < udpBuffer }

func (u *udpSocket) takeError() syscall.Errno {
	errno := u.errno
	u.errno = 0
	return errno
}

// runRefusals are Linux's errors for a run: from a device, a route's MTU and SO_NO_CHECK.
var runRefusals = []syscall.Errno{syscall.EIO, syscall.EMSGSIZE, syscall.EINVAL}

// send puts one message in the send buffer. If there is any room, a run fits.
func (u *udpSocket) send(out selector.Outgoing) syscall.Errno {
	to, source := out.To.Peer, out.To.Local
	if !to.IsValid() {
		to = u.peer
	}
	switch {
	case !to.IsValid():
		return syscall.EDESTADDRREQ
	case to.Port() == 0:
		return syscall.EINVAL
	case u.errno != 0:
		return u.takeError()
	case len(u.unsent) >= udpBuffer:
		return syscall.EAGAIN
	case out.Size > 0 && u.k.chance(u.k.cfg.Faults.RefusedRun):
		return runRefusals[u.k.rand.IntN(len(runRefusals))]
	}
	if !source.IsValid() {
		source = u.local.Addr()
	}
	if source.IsUnspecified() {
		source = to.Addr() // Every address is this machine's.
	}
	for data := range out.Datagrams() {
		u.unsent = append(u.unsent, Datagram{bytes.Clone(data), netip.AddrPortFrom(source, u.local.Port()), to})
	}
	u.transmit()
	return 0
}

// transmit empties the send buffer, unless it is stalled.
func (u *udpSocket) transmit() {
	if u.stalled {
		return
	}
	for _, d := range u.unsent {
		u.deliver(d)
	}
	u.unsent = nil
}

// deliver reports whether d reached a receive buffer. With no socket to take it, u gets
// "port unreachable".
func (u *udpSocket) deliver(d Datagram) bool {
	to := u.k.receiverOf(d)
	if to == nil {
		u.errno = syscall.ECONNREFUSED
		if u.hasRoom() {
			u.errors = append(u.errors, selector.DatagramError{Peer: d.To, Errno: u.errno, ICMP: true})
			u.icmp.Queued++
		} else {
			u.icmp.Dropped++
		}
		return false
	}
	if !to.hasRoom() {
		return false
	}
	to.unread = append(to.unread, d)
	return true
}

// receive takes one message, when there is one to take.
func (u *udpSocket) receive() selector.Incoming {
	first := u.unread[0]
	u.unread = u.unread[1:]
	in := selector.Incoming{Data: first.Data, Size: len(first.Data), From: selector.Route{Peer: first.From}}
	if u.local.Addr().IsUnspecified() {
		in.From.Local = first.To.Addr()
	}
	for len(u.unread) > 0 && in.Size > 0 && len(in.Data)%in.Size == 0 {
		next := u.unread[0]
		fits := len(next.Data) > 0 && len(next.Data) <= in.Size && len(in.Data)+len(next.Data) <= maxMerged
		if !fits || next.From != first.From || next.To != first.To || !u.k.chance(u.k.cfg.Faults.Merge) {
			break
		}
		in.Data, u.unread = append(in.Data, next.Data...), u.unread[1:]
	}
	return in
}

// dequeueError also makes the next entry the pending error, as Linux does.
func (u *udpSocket) dequeueError() selector.DatagramError {
	e := u.errors[0]
	u.errors, u.errno = u.errors[1:], 0
	if len(u.errors) > 0 {
		u.errno = u.errors[0].Errno
	}
	return e
}

// close frees the port. What is in the send buffer still leaves.
func (u *udpSocket) close() {
	u.stalled = false
	u.transmit()
	u.closed = true
	delete(u.k.udpPorts, u.local)
}
