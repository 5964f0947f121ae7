package sim

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// ListenStream implements [selector.Listeners], for one socket on a literal address.
func (k *Kernel) ListenStream(network, address string, options selector.ListenOptions) ([]int, net.Addr, error) {
	addr := selector.Address{Path: address}
	if network != "unix" {
		ip, err := parseAddress(address)
		if err != nil {
			return nil, nil, err
		}
		addr = selector.Address{IP: ip}
	}
	if options.Sockets != 1 {
		return nil, nil, notSimulated("SO_REUSEPORT")
	}
	fd, bound, err := k.listenUnlessTaken(addr)
	if err != nil {
		return nil, nil, err
	}
	if err := callControl(options.Control, network, address, fd); err != nil {
		return nil, nil, errors.Join(err, k.Close(fd))
	}
	if network == "unix" {
		return []int{fd}, &net.UnixAddr{Net: network, Name: address}, nil
	}
	return []int{fd}, net.TCPAddrFromAddrPort(bound.IP), nil
}

func (k *Kernel) listenUnlessTaken(addr selector.Address) (fd int, bound selector.Address, err error) {
	k.lock()
	defer k.unlock()
	if l := k.listeners[addr]; l != nil && !l.closed {
		return -1, addr, syscall.EADDRINUSE
	}
	l := k.listen(addr)
	return k.install(l), l.local, nil
}

func parseAddress(address string) (netip.AddrPort, error) {
	ip, err := netip.ParseAddrPort(address)
	if err != nil {
		return ip, notSimulated("looking up " + address)
	}
	return ip, nil
}

func notSimulated(what string) error {
	return fmt.Errorf("%s is not simulated: %w", what, errors.ErrUnsupported)
}

// AdoptListener implements [selector.Listeners] by refusing.
func (*Kernel) AdoptListener(net.Listener) (int, func(int) error, error) {
	return -1, nil, notSimulated("adopting a real socket")
}

// ExportListener implements [selector.Listeners] by refusing.
func (*Kernel) ExportListener(int, string) (*os.File, error) {
	return nil, notSimulated("exporting a socket")
}

// Accept implements [selector.Listeners].
func (k *Kernel) Accept(listener int, _ bool) (fd int, peer selector.Address, err error) {
	fd, err = call(k, "Accept", listener, func(l *socket) (int, syscall.Errno) {
		s, errno := k.accept(l)
		if errno != 0 {
			return -1, errno
		}
		peer = s.remote
		return k.install(s), 0
	})
	return fd, peer, err
}

func (k *Kernel) accept(l *socket) (*socket, syscall.Errno) {
	switch {
	case l.state != listening:
		return nil, syscall.EINVAL
	case k.script.accepts.due():
		errno, _ := errors.AsType[syscall.Errno](k.script.accepts.err)
		return nil, errno
	case len(l.backlog) == 0 && k.open < k.cfg.MaxDescriptors: // Linux reserves the descriptor first.
		return nil, syscall.EAGAIN
	case k.outOfDescriptors():
		return nil, syscall.EMFILE
	}
	return l.dequeue(), 0
}
