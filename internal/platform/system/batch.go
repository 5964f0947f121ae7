//go:build linux && (amd64 || arm64)

package system

import (
	"cmp"
	"encoding/binary"
	"iter"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// batch is the argument of recvmmsg or sendmmsg. The kernel uses its pointers only
// during the call, and the collector sees all of them.
type batch struct {
	headers [selector.MaxBatch]mmsghdr
	slots   [selector.MaxBatch]slot
}

type mmsghdr struct {
	unix.Msghdr
	size uint32
}

type slot struct {
	iovec   unix.Iovec
	control [384]byte // With room for what a Control hook may ask for. The iovec aligns it.
	name    [unix.SizeofSockaddrInet6]byte
}

// stride is a cache line more than a power of two, or all the datagrams of a batch
// would compete for the same few lines.
const stride = 1<<16 + 64

// receiveBatch is a batch with buffers, and what was last received into them.
type receiveBatch struct {
	batch
	buffers  []byte
	messages [selector.MaxBatch]selector.Incoming
}

// newReceiveBatch reserves 2 MiB, of which small datagrams touch 32 pages.
func newReceiveBatch() *receiveBatch {
	b := &receiveBatch{buffers: make([]byte, selector.MaxBatch*stride)}
	for i := range b.slots {
		s := &b.slots[i]
		s.iovec = unix.Iovec{Base: &b.buffers[i*stride], Len: 1 << 16} // Whatever MaxPacket is: UDP_GRO merges datagrams.
		b.headers[i].Msghdr = unix.Msghdr{Name: &s.name[0], Iov: &s.iovec, Iovlen: 1, Control: &s.control[0]}
	}
	return b
}

// ReceiveDatagrams implements [selector.Datagrams].
func (s *System) ReceiveDatagrams(fd, limit int) ([]selector.Incoming, error) {
	if s.incoming == nil {
		s.incoming = newReceiveBatch()
	}
	b := s.incoming
	for i := range limit {
		h := &b.headers[i]
		h.Namelen, h.Controllen = uint32(len(b.slots[i].name)), uint64(len(b.slots[i].control))
	}
	n, errno := b.call(unix.SYS_RECVMMSG, fd, limit)
	for i := range n {
		b.decode(i)
	}
	return b.messages[:n], failure("recvmmsg", errno)
}

// decode fills in message i from what the kernel wrote.
func (b *receiveBatch) decode(i int) {
	s, h, in := &b.slots[i], &b.headers[i], &b.messages[i]
	in.Data, in.Size, in.Truncated = b.buffers[i*stride:][:h.size], int(h.size), h.Flags&unix.MSG_TRUNC != 0
	in.From = selector.Route{Peer: DecodeAddress(s.name[:]).IP}
	for m, body := range controlMessages(s.control[:h.Controllen]) {
		switch {
		case m.Level == unix.IPPROTO_UDP && m.Type == unix.UDP_GRO && len(body) >= 4:
			in.Size = cmp.Or(int(binary.NativeEndian.Uint32(body)), in.Size)
		case m.Level == unix.IPPROTO_IP && m.Type == unix.IP_PKTINFO && len(body) >= unix.SizeofInet4Pktinfo:
			in.From.Local = localAddress4(body)
		case m.Level == unix.IPPROTO_IPV6 && m.Type == unix.IPV6_PKTINFO && len(body) >= unix.SizeofInet6Pktinfo && in.From.Peer.Addr().Is6():
			in.From.Local = localAddress6(body)
		}
	}
}

// localAddress4 reads a struct in_pktinfo. It prefers ipi_spec_dst, which is the
// interface's address even for a broadcast, but is missing from datagrams that were
// waiting when the socket was adopted.
func localAddress4(info []byte) netip.Addr {
	if local := netip.AddrFrom4([4]byte(info[4:])); !local.IsUnspecified() {
		return local
	}
	return netip.AddrFrom4([4]byte(info[8:]))
}

// localAddress6 reads a struct in6_pktinfo.
func localAddress6(info []byte) netip.Addr {
	local := netip.AddrFrom16([16]byte(info))
	if local.IsLinkLocalUnicast() {
		return local.WithZone(ZoneName(binary.NativeEndian.Uint32(info[16:])))
	}
	return local
}

// SendDatagrams implements [selector.Datagrams].
func (s *System) SendDatagrams(fd int, messages []selector.Outgoing) (int, error) {
	if s.outgoing == nil {
		s.outgoing = new(batch)
	}
	b := s.outgoing
	for i := range messages {
		b.encode(i, &messages[i])
	}
	sent, errno := b.call(unix.SYS_SENDMMSG, fd, len(messages))
	for i := range messages {
		b.slots[i].iovec.Base = nil
	}
	return sent, failure("sendmmsg", errno)
}

// encode points header i at a message.
func (b *batch) encode(i int, out *selector.Outgoing) {
	s, h, to := &b.slots[i], &b.headers[i], &out.To
	s.iovec = unix.Iovec{Base: unsafe.SliceData(out.Data), Len: uint64(len(out.Data))}
	h.Msghdr = unix.Msghdr{Iov: &s.iovec, Iovlen: 1}
	if to.Peer.IsValid() {
		h.Name, h.Namelen = &s.name[0], s.setPeer(to.Peer, to.PeerZone)
	}
	if to.Local.IsValid() {
		s.setSource(h, to.Local, to.LocalZone)
	}
	if out.Size > 0 { // As a socket option it would also cut up every larger datagram.
		*(*uint16)(s.addControl(h, unix.IPPROTO_UDP, unix.UDP_SEGMENT, 2)) = uint16(out.Size)
	}
}

// call cannot block and does a bounded amount of work, so it bypasses the scheduler.
func (b *batch) call(trap uintptr, fd, n int) (int, unix.Errno) {
	done, _, errno := unix.RawSyscall6(trap, uintptr(fd), uintptr(unsafe.Pointer(&b.headers)), uintptr(n), unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(done), 0
}

// setPeer writes a struct sockaddr. A dual-stack socket takes one of either family.
func (s *slot) setPeer(peer netip.AddrPort, zone uint32) (size uint32) {
	clear(s.name[:])
	binary.BigEndian.PutUint16(s.name[2:], peer.Port())
	if peer.Addr().Is4() {
		binary.NativeEndian.PutUint16(s.name[:], unix.AF_INET)
		*(*[4]byte)(s.name[4:]) = peer.Addr().As4()
		return unix.SizeofSockaddrInet4
	}
	binary.NativeEndian.PutUint16(s.name[:], unix.AF_INET6)
	*(*[16]byte)(s.name[8:]) = peer.Addr().As16()
	binary.NativeEndian.PutUint32(s.name[24:], zone)
	return unix.SizeofSockaddrInet6
}

// setSource writes the control message that picks the address to send from.
func (s *slot) setSource(h *mmsghdr, local netip.Addr, zone uint32) {
	if local.Is4() {
		body := s.addControl(h, unix.IPPROTO_IP, unix.IP_PKTINFO, unix.SizeofInet4Pktinfo)
		*(*unix.Inet4Pktinfo)(body) = unix.Inet4Pktinfo{Spec_dst: local.As4()}
	} else {
		body := s.addControl(h, unix.IPPROTO_IPV6, unix.IPV6_PKTINFO, unix.SizeofInet6Pktinfo)
		*(*unix.Inet6Pktinfo)(body) = unix.Inet6Pktinfo{Addr: local.As16(), Ifindex: zone}
	}
}

// addControl appends a control message to those of h, and returns its body for the caller to fill.
func (s *slot) addControl(h *mmsghdr, level, kind int32, size int) (body unsafe.Pointer) {
	free := s.control[h.Controllen:]
	*(*unix.Cmsghdr)(unsafe.Pointer(&free[0])) = unix.Cmsghdr{Level: level, Type: kind, Len: uint64(unix.CmsgLen(size))}
	h.Control = &s.control[0]
	h.Controllen += uint64(unix.CmsgSpace(size))
	return unsafe.Pointer(&free[unix.SizeofCmsghdr])
}

// TakeDatagramError implements [selector.Datagrams].
func (*System) TakeDatagramError(fd int) (e selector.DatagramError, ok bool) {
	var s slot
	h := unix.Msghdr{Name: &s.name[0], Namelen: uint32(len(s.name)), Control: &s.control[0], Controllen: uint64(len(s.control))}
	if _, _, failed := unix.RawSyscall(unix.SYS_RECVMSG, uintptr(fd), uintptr(unsafe.Pointer(&h)), unix.MSG_ERRQUEUE|unix.MSG_DONTWAIT); failed != 0 {
		return e, false
	}
	for m, body := range controlMessages(s.control[:h.Controllen]) {
		isError := m.Level == unix.IPPROTO_IP && m.Type == unix.IP_RECVERR || m.Level == unix.IPPROTO_IPV6 && m.Type == unix.IPV6_RECVERR
		if isError && len(body) >= int(unsafe.Sizeof(unix.SockExtendedErr{})) {
			details := (*unix.SockExtendedErr)(unsafe.Pointer(&body[0]))
			e.Errno = unix.Errno(details.Errno)
			e.ICMP = details.Origin == unix.SO_EE_ORIGIN_ICMP || details.Origin == unix.SO_EE_ORIGIN_ICMP6
		}
	}
	e.Peer = DecodeAddress(s.name[:]).IP
	return e, true
}

// controlMessages walks what the kernel wrote, which it keeps aligned.
func controlMessages(control []byte) iter.Seq2[unix.Cmsghdr, []byte] {
	return func(yield func(unix.Cmsghdr, []byte) bool) {
		for len(control) >= unix.SizeofCmsghdr {
			m, body, rest, err := unix.ParseOneSocketControlMessage(control)
			if err != nil || !yield(m, body) {
				return
			}
			control = rest
		}
	}
}
