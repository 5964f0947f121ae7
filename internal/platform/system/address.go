//go:build linux && (amd64 || arm64)

package system

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// LocalAddress implements [selector.Streams].
func (*System) LocalAddress(fd int) (selector.Address, error) {
	return socketName(unix.SYS_GETSOCKNAME, fd)
}

// PeerAddress implements [selector.Streams].
func (*System) PeerAddress(fd int) (selector.Address, error) {
	a, err := socketName(unix.SYS_GETPEERNAME, fd)
	if err == nil {
		return a, nil
	}
	// After a reset only this option remembers the peer, if asked for its exact size.
	var raw [unix.SizeofSockaddrInet6]byte
	for _, size := range [...]uint32{unix.SizeofSockaddrInet6, unix.SizeofSockaddrInet4} {
		_, _, errno := unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_PEERNAME,
			uintptr(unsafe.Pointer(&raw)), uintptr(unsafe.Pointer(&size)), 0)
		if errno == 0 {
			return DecodeAddress(raw[:size]), nil
		}
	}
	return a, err
}

// socketName does without x/sys's wrappers, which allocate twice for each address.
func socketName(trap uintptr, fd int) (selector.Address, error) {
	var raw [unix.SizeofSockaddrAny]byte
	size := uint32(len(raw))
	_, _, errno := unix.RawSyscall(trap, uintptr(fd), uintptr(unsafe.Pointer(&raw)), uintptr(unsafe.Pointer(&size)))
	if errno != 0 {
		return selector.Address{}, failure("socket name", errno)
	}
	return DecodeAddress(raw[:min(int(size), len(raw))]), nil
}

// DecodeAddress reads a struct sockaddr. An IPv4 address comes out as one even
// from a dual-stack socket, and a zone as its interface's name.
func DecodeAddress(raw []byte) selector.Address {
	var ip netip.Addr
	switch binary.NativeEndian.Uint16(raw) {
	case unix.AF_INET:
		ip = netip.AddrFrom4([4]byte(raw[4:]))
	case unix.AF_INET6:
		ip = netip.AddrFrom16([16]byte(raw[8:])).Unmap()
		if zone := binary.NativeEndian.Uint32(raw[24:]); zone != 0 {
			ip = ip.WithZone(ZoneName(zone))
		}
	default:
		path := raw[2:]
		if len(path) > 0 && path[0] == 0 { // The abstract namespace, spelled as package net does.
			return selector.Address{Path: "@" + string(path[1:])}
		}
		return selector.Address{Path: string(bytes.TrimRight(path, "\x00"))}
	}
	return selector.Address{IP: netip.AddrPortFrom(ip, binary.BigEndian.Uint16(raw[2:]))}
}

func family(a selector.Address) int {
	switch {
	case !a.IP.IsValid():
		return unix.AF_UNIX
	case a.IP.Addr().Is4():
		return unix.AF_INET
	}
	return unix.AF_INET6
}

func sockaddr(a selector.Address) (unix.Sockaddr, error) {
	ip, port := a.IP.Addr(), int(a.IP.Port())
	switch family(a) {
	case unix.AF_UNIX:
		return &unix.SockaddrUnix{Name: a.Path}, nil
	case unix.AF_INET:
		return &unix.SockaddrInet4{Addr: ip.As4(), Port: port}, nil
	}
	zone, err := ZoneIndex(ip.Zone())
	return &unix.SockaddrInet6{Addr: ip.As16(), Port: port, ZoneId: zone}, err
}
