package sim

import (
	"cmp"
	"net/netip"
	"slices"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// ephemeral returns an address of peer's family with a port of its own.
func (k *Kernel) ephemeral(peer selector.Address) selector.Address {
	if !peer.IP.IsValid() {
		return selector.Address{}
	}
	k.lastPort++
	return selector.Address{IP: netip.AddrPortFrom(peer.IP.Addr(), 1<<15|k.lastPort)}
}

func (k *Kernel) newSocket(peer selector.Address) *socket {
	return &socket{local: k.ephemeral(peer), capacity: k.cfg.SocketBuffer}
}

// Socket implements [selector.Streams].
func (k *Kernel) Socket(peer selector.Address) (int, error) {
	k.lock()
	defer k.unlock()
	if k.outOfDescriptors() {
		return -1, syscall.EMFILE
	}
	return k.install(k.newSocket(peer)), nil
}

// CallControl implements [selector.Streams].
func (*Kernel) CallControl(control selector.Control, network, address string, fd int) error {
	return callControl(control, network, address, fd)
}

// Connect implements [selector.Streams].
func (k *Kernel) Connect(fd int, peer selector.Address) error {
	return k.do("Connect", fd, func(s *socket) syscall.Errno {
		if s.state != fresh {
			return syscall.EISCONN
		}
		k.connect(s, peer)
		return 0
	})
}

func (k *Kernel) connect(s *socket, peer selector.Address) {
	l := k.listeners[peer]
	if l == nil || l.closed {
		s.fail(syscall.ECONNREFUSED)
		return
	}
	s.state = connecting
	l.callers = append(l.callers, s)
	l.answer()
}

// Connected implements [selector.Streams].
func (k *Kernel) Connected(fd int) error {
	return k.do("Connected", fd, func(s *socket) syscall.Errno {
		if s.state == connected || s.errno != 0 {
			return s.takeError()
		}
		return syscall.EINPROGRESS
	})
}

// LocalAddress implements [selector.Streams].
func (k *Kernel) LocalAddress(fd int) (selector.Address, error) {
	return call(k, "LocalAddress", fd, func(s *socket) (selector.Address, syscall.Errno) { return s.local, 0 })
}

// PeerAddress implements [selector.Streams].
func (k *Kernel) PeerAddress(fd int) (selector.Address, error) {
	return call(k, "PeerAddress", fd, func(s *socket) (selector.Address, syscall.Errno) {
		if s.state != connected {
			return selector.Address{}, syscall.ENOTCONN
		}
		return s.remote, 0
	})
}

// Write implements [selector.Streams].
func (k *Kernel) Write(fd int, bufs [][]byte) (int, error) {
	return call(k, "Write", fd, func(s *socket) (int, syscall.Errno) {
		k.checkVector("Write", bufs)
		return k.write(s, bufs)
	})
}

func (k *Kernel) write(s *socket, bufs [][]byte) (int, syscall.Errno) {
	if s.attached != nil && s.attached.find(selector.Send) != nil {
		k.breach("write on slot %d while a Send is in flight", s.attached.slot)
	}
	if k.chance(k.cfg.Faults.FullSocket) {
		return 0, syscall.EAGAIN
	}
	return k.send(s, bufs)
}

func (k *Kernel) send(s *socket, bufs [][]byte) (int, syscall.Errno) {
	k.sever(s, k.cfg.Faults.FailedSend, syscall.ETIMEDOUT)
	room, errno := s.room()
	if errno != 0 {
		return 0, errno
	}
	size := 0
	for _, b := range bufs {
		size += len(b)
	}
	return s.write(bufs, k.shorten(min(size, room), k.cfg.Faults.ShortSend)), 0
}

func (k *Kernel) checkVector(call string, bufs [][]byte) {
	if len(bufs) == 0 || len(bufs) > selector.MaxVector {
		k.breach("%s of %d buffers", call, len(bufs))
	}
	if slices.ContainsFunc(bufs, func(b []byte) bool { return len(b) == 0 }) {
		k.breach("%s of an empty buffer", call)
	}
}

// Readable implements [selector.Streams].
func (k *Kernel) Readable(fd int) bool {
	ready, _ := call(k, "Readable", fd, func(s *socket) (bool, syscall.Errno) { return s.ready(selector.Readable), 0 })
	return ready
}

// TakeError implements [selector.Streams].
func (k *Kernel) TakeError(fd int) error { return k.do("TakeError", fd, (*socket).takeError) }

// StopLingering implements [selector.Streams]. No simulated Close waits.
func (k *Kernel) StopLingering(fd int) (resets bool) {
	resets, _ = call(k, "StopLingering", fd, func(s *socket) (bool, syscall.Errno) { return s.resetOnClose, 0 })
	return resets
}

// Unacknowledged implements [selector.Streams].
func (k *Kernel) Unacknowledged(fd int) (int, error) {
	return call(k, "Unacknowledged", fd, func(s *socket) (int, syscall.Errno) {
		if s.state == connected && s.finSent && !s.peer.finReceived {
			return s.unacked.Len() + 1, 0 // FIN counts as a byte.
		}
		return s.unacked.Len(), 0
	})
}

// CloseWrite implements [selector.Streams].
func (k *Kernel) CloseWrite(fd int) error {
	return k.do("CloseWrite", fd, func(s *socket) syscall.Errno {
		if s.state != connected {
			return cmp.Or(s.takeError(), syscall.EPIPE)
		}
		s.closeWrite()
		return 0
	})
}

// ResetOnClose implements [selector.Streams].
func (k *Kernel) ResetOnClose(fd int) error {
	return k.do("ResetOnClose", fd, func(s *socket) syscall.Errno {
		s.resetOnClose = true
		return 0
	})
}

// KeepNonblocking implements [selector.Streams]. No simulated socket ever blocks.
func (*Kernel) KeepNonblocking(int) {}
