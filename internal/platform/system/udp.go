//go:build linux && (amd64 || arm64)

package system

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// ListenUDP implements [selector.Datagrams]. Package net does the parsing and binding,
// and then lets go of the sockets.
func (s *System) ListenUDP(network, address string, options selector.ListenOptions) (sockets []selector.UDPSocket, err error) {
	hook := controlHook{control: options.Control}
	config := net.ListenConfig{Control: asControl(func(network, address string, fd int) error {
		acceptRuns(fd)
		if !options.ReusePort {
			return hook.call(network, address, fd)
		}
		if err := setReusePort(fd, true); err != nil {
			return err
		}
		if err := hook.call(network, address, fd); err != nil {
			return err
		}
		// While the option is on, the kernel may pick a port that others have bound with it.
		return setReusePort(fd, !strings.HasSuffix(address, ":0"))
	})}
	for range options.Sockets {
		var socket selector.UDPSocket
		pc, err := config.ListenPacket(context.Background(), network, address)
		if err == nil {
			socket, err = s.AdoptUDP(pc)
			_ = pc.Close() // AdoptUDP has, unless it failed.
		}
		if err == nil {
			hook.moved(socket.FD)
			sockets, address = append(sockets, socket), socket.Local.String() // The first one settles the port.
			if options.ReusePort {
				err = setReusePort(socket.FD, true)
			}
		}
		if err != nil {
			for _, socket := range sockets {
				err = errors.Join(err, s.Close(socket.FD))
			}
			return nil, err
		}
	}
	return sockets, nil
}

// DialUDP implements [selector.Datagrams].
func (s *System) DialUDP(ctx context.Context, network, address string, control selector.Control) (selector.UDPSocket, error) {
	hook := controlHook{control: control}
	dialer := net.Dialer{Control: asControl(func(network, address string, fd int) error {
		acceptRuns(fd)
		return hook.call(network, address, fd)
	})}
	c, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return selector.UDPSocket{}, err
	}
	defer func() { _ = c.Close() }() // AdoptUDP has, unless it failed.
	socket, err := s.AdoptUDP(c.(*net.UDPConn))
	if err == nil {
		hook.moved(socket.FD)
	}
	return socket, err
}

// AdoptUDP implements [selector.Datagrams].
func (s *System) AdoptUDP(pc net.PacketConn) (selector.UDPSocket, error) {
	udp, ok := pc.(*net.UDPConn)
	if !ok {
		return selector.UDPSocket{}, fmt.Errorf("%T is no *net.UDPConn: %w", pc, errors.ErrUnsupported)
	}
	fd, err := duplicateConn(udp)
	if err != nil {
		return selector.UDPSocket{}, err
	}
	socket := selector.UDPSocket{FD: fd, Local: selector.Unmap(udp.LocalAddr().(*net.UDPAddr).AddrPort()), SendsRuns: sendsRuns(fd)}
	if peer, ok := udp.RemoteAddr().(*net.UDPAddr); ok {
		socket.Peer = selector.Unmap(peer.AddrPort())
	}
	if err := tuneUDP(fd, socket.Local.Addr().IsUnspecified()); err != nil {
		return selector.UDPSocket{}, errors.Join(err, s.Close(fd))
	}
	_ = pc.Close() // Only its own descriptor.
	return socket, nil
}

// acceptRuns lets the kernel deliver runs, if it can. It comes before a Control, which may
// undo it. An adopted socket is left as it is: another process may read it, now or after us,
// and would take a run for one datagram.
func acceptRuns(fd int) { _ = enable(fd, unix.IPPROTO_UDP, unix.UDP_GRO) }

// sendsRuns reports whether the kernel knows UDP_SEGMENT. One that does not would ignore the
// control message, and send a run as one datagram. If the user has set the option, its size
// goes on applying to each datagram.
func sendsRuns(fd int) bool {
	size, err := unix.GetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_SEGMENT)
	return err == nil && size == 0
}

// tuneUDP asks for ICMP errors, and on a wildcard for the address that each datagram
// was sent to. A dual-stack socket needs the options of both families.
func tuneUDP(fd int, wildcard bool) error {
	family, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	err = cmp.Or(os.NewSyscallError("getsockopt", err), enable(fd, unix.IPPROTO_IP, unix.IP_RECVERR))
	if wildcard {
		err = cmp.Or(err, enable(fd, unix.IPPROTO_IP, unix.IP_PKTINFO))
	}
	if family == unix.AF_INET6 {
		err = cmp.Or(err, enable(fd, unix.IPPROTO_IPV6, unix.IPV6_RECVERR))
		if wildcard {
			err = cmp.Or(err, enable(fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO))
		}
	}
	return err
}

func enable(fd, level, option int) error {
	return os.NewSyscallError("setsockopt", unix.SetsockoptInt(fd, level, option, 1))
}
