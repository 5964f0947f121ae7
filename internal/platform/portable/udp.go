package portable

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// ListenUDP implements [selector.Datagrams].
func (s *System) ListenUDP(network, address string, options selector.ListenOptions) (sockets []selector.UDPSocket, err error) {
	fds, err := s.openAll(options.Sockets, func(sock *socket) error {
		config := net.ListenConfig{Control: func(network, address string, raw syscall.RawConn) error {
			err := sock.beforeBind(options, network, address, raw)
			if err == nil && options.ReusePort && strings.HasSuffix(address, ":0") {
				return setReusePort(handleOf(raw), false) // Or the kernel may pick a port that others share.
			}
			return err
		}}
		pc, err := config.ListenPacket(context.Background(), network, address)
		if err != nil {
			return err
		}
		address = pc.LocalAddr().String() // The first one settles the port.
		sock.own(pc.(netSocket))
		if options.ReusePort {
			_ = setReusePort(sock.handle, true) // It has worked before.
		}
		return nil
	})
	for _, fd := range fds {
		sockets = append(sockets, prepareUDP(fd))
	}
	return sockets, err
}

// DialUDP implements [selector.Datagrams].
func (*System) DialUDP(ctx context.Context, network, address string, control selector.Control) (selector.UDPSocket, error) {
	s := newSocket()
	dialer := net.Dialer{Control: func(network, address string, raw syscall.RawConn) error {
		return s.callControl(control, network, address, raw)
	}}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return selector.UDPSocket{}, translate(err)
	}
	s.own(conn.(netSocket))
	return prepareUDP(register(s)), nil
}

// AdoptUDP implements [selector.Datagrams].
func (*System) AdoptUDP(pc net.PacketConn) (selector.UDPSocket, error) {
	theirs, ok := pc.(*net.UDPConn)
	if !ok {
		return selector.UDPSocket{}, fmt.Errorf("%T is no *net.UDPConn: %w", pc, errors.ErrUnsupported)
	}
	ours, err := duplicate(theirs, net.FilePacketConn)
	if err != nil {
		return selector.UDPSocket{}, err
	}
	_ = pc.Close() // Only its own descriptor.
	return prepareUDP(register(open(ours))), nil
}

// prepareUDP describes a new socket. On a wildcard it asks for the address that each datagram is sent to.
func prepareUDP(fd int) selector.UDPSocket {
	s := lookUp(fd)
	conn := s.net.(*net.UDPConn)
	udp := selector.UDPSocket{FD: fd, Local: selector.Unmap(conn.LocalAddr().(*net.UDPAddr).AddrPort())}
	if peer, ok := conn.RemoteAddr().(*net.UDPAddr); ok {
		udp.Peer = selector.Unmap(peer.AddrPort())
	}
	if udp.Local.Addr().IsUnspecified() {
		askForPacketInfo(s.handle)
	}
	return udp
}

// ZoneIndex implements [selector.Datagrams].
func (*System) ZoneIndex(zone string) (uint32, error) {
	if index, err := strconv.ParseUint(zone, 10, 32); err == nil || zone == "" {
		return uint32(index), nil
	}
	link, err := net.InterfaceByName(zone)
	if err != nil {
		return 0, fmt.Errorf("zone %q: %w", zone, syscall.ENODEV)
	}
	return uint32(link.Index), nil
}
