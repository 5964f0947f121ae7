package sim

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// ListenUDP implements [selector.Datagrams], for one socket on a literal address.
func (k *Kernel) ListenUDP(network, address string, options selector.ListenOptions) ([]selector.UDPSocket, error) {
	local, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	if options.Sockets != 1 {
		return nil, notSimulated("SO_REUSEPORT")
	}
	s, err := k.openUDP(local, netip.AddrPort{})
	if err != nil {
		return nil, err
	}
	if err := callControl(options.Control, network, address, s.FD); err != nil {
		return nil, errors.Join(err, k.Close(s.FD))
	}
	return []selector.UDPSocket{s}, nil
}

// DialUDP implements [selector.Datagrams], for a literal address.
func (k *Kernel) DialUDP(_ context.Context, network, address string, control selector.Control) (selector.UDPSocket, error) {
	peer, err := parseAddress(address)
	if err != nil {
		return selector.UDPSocket{}, err
	}
	s, err := k.openUDP(netip.AddrPortFrom(peer.Addr(), 0), peer)
	if err != nil {
		return selector.UDPSocket{}, err
	}
	if err := callControl(control, network, address, s.FD); err != nil {
		return selector.UDPSocket{}, errors.Join(err, k.Close(s.FD))
	}
	return s, nil
}

func (k *Kernel) openUDP(local, peer netip.AddrPort) (selector.UDPSocket, error) {
	k.lock()
	defer k.unlock()
	if k.outOfDescriptors() {
		return selector.UDPSocket{}, syscall.EMFILE
	}
	u := k.bindUDP(local, peer)
	if u == nil {
		return selector.UDPSocket{}, syscall.EADDRINUSE
	}
	return selector.UDPSocket{FD: k.install(&socket{udp: u}), Local: u.local, Peer: peer, SendsRuns: true}, nil
}

// AdoptUDP implements [selector.Datagrams] by refusing.
func (*Kernel) AdoptUDP(net.PacketConn) (selector.UDPSocket, error) {
	return selector.UDPSocket{}, notSimulated("adopting a real socket")
}

// ZoneIndex implements [selector.Datagrams]. Interfaces have numbers, but no names.
func (*Kernel) ZoneIndex(zone string) (uint32, error) {
	if zone == "" {
		return 0, nil
	}
	index, err := strconv.ParseUint(zone, 10, 32)
	if err != nil {
		return 0, syscall.ENODEV
	}
	return uint32(index), nil
}

// callUDP is call for a UDP socket. Its errors name the call, as those of Linux do.
func callUDP[T any](k *Kernel, name string, fd int, fn func(*udpSocket) (T, syscall.Errno)) (T, error) {
	result, err := call(k, name, fd, func(s *socket) (none T, _ syscall.Errno) {
		if s.udp == nil {
			k.breach("%s on descriptor %d, which is no UDP socket", name, fd)
			return none, syscall.EOPNOTSUPP
		}
		return fn(s.udp)
	})
	return result, os.NewSyscallError(name, err)
}

// ReceiveDatagrams implements [selector.Datagrams]. It poisons its last result.
func (k *Kernel) ReceiveDatagrams(fd, limit int) ([]selector.Incoming, error) {
	return callUDP(k, "ReceiveDatagrams", fd, func(u *udpSocket) ([]selector.Incoming, syscall.Errno) {
		if limit < 1 || limit > selector.MaxBatch {
			k.breach("ReceiveDatagrams of %d messages", limit)
		}
		for _, in := range k.lentBatch {
			poison(in.Data)
		}
		k.lentBatch = nil
		switch {
		case u.errno != 0:
			return nil, u.takeError()
		case len(u.unread) == 0:
			return nil, syscall.EAGAIN
		}
		limit = k.shorten(min(len(u.unread), limit), k.cfg.Faults.ShortBatch)
		for len(k.lentBatch) < limit && len(u.unread) > 0 {
			k.lentBatch = append(k.lentBatch, u.receive())
		}
		return k.lentBatch, 0
	})
}

// SendDatagrams implements [selector.Datagrams].
func (k *Kernel) SendDatagrams(fd int, batch []selector.Outgoing) (int, error) {
	return callUDP(k, "SendDatagrams", fd, func(u *udpSocket) (sent int, _ syscall.Errno) {
		if len(batch) == 0 || len(batch) > selector.MaxBatch {
			k.breach("SendDatagrams of %d messages", len(batch))
		}
		for _, out := range batch {
			if out.Size != 0 && (out.Size >= len(out.Data) || out.Count() > selector.MaxRun || len(out.Data) > selector.MaxRunBytes) {
				k.breach("SendDatagrams of a run of %d bytes, in datagrams of %d", len(out.Data), out.Size)
			}
		}
		if k.chance(k.cfg.Faults.FullSocket) {
			return 0, syscall.EAGAIN
		}
		for _, out := range batch[:k.shorten(len(batch), k.cfg.Faults.ShortBatch)] {
			if errno := u.send(out); errno != 0 && sent == 0 {
				return 0, errno
			} else if errno != 0 {
				break // sendmmsg drops the error.
			}
			sent++
		}
		return sent, 0
	})
}

// TakeDatagramError implements [selector.Datagrams].
func (k *Kernel) TakeDatagramError(fd int) (selector.DatagramError, bool) {
	e, err := callUDP(k, "TakeDatagramError", fd, func(u *udpSocket) (selector.DatagramError, syscall.Errno) {
		if len(u.errors) == 0 {
			return selector.DatagramError{}, syscall.EAGAIN
		}
		return u.dequeueError(), 0
	})
	return e, err == nil
}
