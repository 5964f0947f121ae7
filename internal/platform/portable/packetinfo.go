package portable

import (
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"unsafe"

	"github.com/ringloop/ringloop/internal/selector"
)

// A socket on a wildcard learns its end of each datagram's route from a control message, and
// picks it for a reply with another. Each starts with a controlHeader, whose size is a multiple of controlAlign.

const headerSize = int(unsafe.Sizeof(controlHeader{}))

// packetInfo6 is a struct in6_pktinfo.
type packetInfo6 struct {
	address [16]byte
	link    uint32
}

// askForPacketInfo sets the options of both families. Only a dual-stack socket may have both.
func askForPacketInfo(h handle) {
	_ = syscall.SetsockoptInt(h, syscall.IPPROTO_IP, ipPacketInfo, 1)
	_ = syscall.SetsockoptInt(h, syscall.IPPROTO_IPV6, ipv6ReceivePacketInfo, 1)
}

// describe fills in what a message's control messages tell: the address that it was sent to, and
// the size of its datagrams if a Control function has let the system merge them.
func describe(in *selector.Incoming, control []byte) {
	for len(control) >= headerSize {
		header := decode[controlHeader](control)
		size := int(header.Len)
		if size < headerSize || size > len(control) {
			break
		}
		switch body := control[headerSize:size]; {
		case header.Level == syscall.IPPROTO_IP && header.Type == ipPacketInfo:
			in.From.Local = decode[packetInfo4](body).local()
		case header.Level == syscall.IPPROTO_IPV6 && header.Type == ipv6PacketInfo && !in.From.Local.IsValid():
			in.From.Local = decode[packetInfo6](body).local()
		case header.Level == syscall.IPPROTO_UDP && header.Type == udpRunSize:
			in.Size = int(decode[uint32](body))
		}
		control = control[min(aligned(size), len(control)):]
	}
}

func (info packetInfo6) local() netip.Addr {
	local := netip.AddrFrom16(info.address).Unmap()
	if !local.Is6() || !local.IsLinkLocalUnicast() {
		return local
	}
	if link, err := net.InterfaceByIndex(int(info.link)); err == nil {
		return local.WithZone(link.Name)
	}
	return local.WithZone(strconv.Itoa(int(info.link)))
}

// sourceMessage returns the control message that picks the address to send from.
func sourceMessage(local netip.Addr, zone uint32) []byte {
	if local.Is4() {
		return encode(syscall.IPPROTO_IP, ipPacketInfo, sourceInfo4(local.As4()))
	}
	return encode(syscall.IPPROTO_IPV6, ipv6PacketInfo, packetInfo6{local.As16(), zone})
}

func aligned(size int) int { return (size + controlAlign - 1) / controlAlign * controlAlign }

func encode[T any](level, kind int32, body T) []byte {
	size := headerSize + len(bytesOf(&body))
	header := newControlHeader(level, kind, size)
	message := make([]byte, aligned(size))
	copy(message, bytesOf(&header))
	copy(message[headerSize:], bytesOf(&body))
	return message
}

func decode[T any](p []byte) (value T) {
	copy(bytesOf(&value), p)
	return value
}

// bytesOf returns the memory of a struct that holds no pointer.
func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}
