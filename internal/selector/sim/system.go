package sim

import (
	"cmp"
	"net/netip"
	"slices"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// firstDescriptor is far above any real one, so that a real system call on a
// simulated descriptor can only fail.
const firstDescriptor = 1 << 30

// install gives s the lowest free descriptor.
func (k *Kernel) install(s *socket) int {
	i := slices.Index(k.descriptors, nil)
	if i < 0 {
		i, k.descriptors = len(k.descriptors), append(k.descriptors, nil)
	}
	k.descriptors[i] = s
	k.open++
	return firstDescriptor + i
}

func (k *Kernel) outOfDescriptors() bool {
	return k.open >= k.cfg.MaxDescriptors || k.chance(k.cfg.Faults.NoDescriptors)
}

// lookup returns nil, and records a breach, unless fd is open.
func (k *Kernel) lookup(call string, fd int) *socket {
	if i := fd - firstDescriptor; i >= 0 && i < len(k.descriptors) && k.descriptors[i] != nil {
		return k.descriptors[i]
	}
	k.breach("%s on descriptor %d, which is not open", call, fd)
	return nil
}

// call makes a system call that has a result.
func call[T any](k *Kernel, name string, fd int, fn func(*socket) (T, syscall.Errno)) (result T, err error) {
	k.lock()
	defer k.unlock()
	s := k.lookup(name, fd)
	if s == nil {
		return result, syscall.EBADF
	}
	result, errno := fn(s)
	if errno != 0 {
		return result, errno
	}
	return result, nil
}

// do makes a system call that has none.
func (k *Kernel) do(name string, fd int, fn func(*socket) syscall.Errno) error {
	_, err := call(k, name, fd, func(s *socket) (struct{}, syscall.Errno) { return struct{}{}, fn(s) })
	return err
}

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

// Socket implements [selector.System].
func (k *Kernel) Socket(peer selector.Address) (int, error) {
	k.lock()
	defer k.unlock()
	if k.outOfDescriptors() {
		return -1, syscall.EMFILE
	}
	return k.install(k.newSocket(peer)), nil
}

// Connect implements [selector.System].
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

// Connected implements [selector.System].
func (k *Kernel) Connected(fd int) error {
	return k.do("Connected", fd, func(s *socket) syscall.Errno {
		if s.state == connected || s.errno != 0 {
			return s.takeError()
		}
		return syscall.EINPROGRESS
	})
}

// Accept implements [selector.System].
func (k *Kernel) Accept(listener int, _ bool) (int, error) {
	return call(k, "Accept", listener, k.accept)
}

func (k *Kernel) accept(l *socket) (int, syscall.Errno) {
	switch {
	case l.state != listening:
		return -1, syscall.EINVAL
	case len(l.backlog) == 0 && k.open < k.cfg.MaxDescriptors: // Linux reserves the descriptor first.
		return -1, syscall.EAGAIN
	case k.outOfDescriptors():
		return -1, syscall.EMFILE
	}
	return k.install(l.dequeue()), 0
}

// LocalAddress implements [selector.System].
func (k *Kernel) LocalAddress(fd int) (selector.Address, error) {
	return call(k, "LocalAddress", fd, func(s *socket) (selector.Address, syscall.Errno) { return s.local, 0 })
}

// PeerAddress implements [selector.System].
func (k *Kernel) PeerAddress(fd int) (selector.Address, error) {
	return call(k, "PeerAddress", fd, func(s *socket) (selector.Address, syscall.Errno) {
		if s.state != connected {
			return selector.Address{}, syscall.ENOTCONN
		}
		return s.remote, 0
	})
}

// Write implements [selector.System].
func (k *Kernel) Write(fd int, bufs [][]byte) (int, error) {
	return call(k, "Write", fd, func(s *socket) (int, syscall.Errno) {
		k.checkVector("Write", bufs)
		return k.write(s, bufs)
	})
}

// SendFile implements [selector.System]. Files are not simulated: file is a
// real descriptor, which it only reads.
func (k *Kernel) SendFile(fd, file int, offset int64, n int) (int, error) {
	return call(k, "SendFile", fd, func(s *socket) (int, syscall.Errno) {
		p := make([]byte, min(n, s.capacity))
		n, err := syscall.Pread(file, p, offset)
		if errno, failed := err.(syscall.Errno); failed || n == 0 { //nolint:errorlint // Pread does not wrap.
			return 0, errno
		}
		return k.write(s, [][]byte{p[:n]})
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

// Readable implements [selector.System].
func (k *Kernel) Readable(fd int) bool {
	ready, _ := call(k, "Readable", fd, func(s *socket) (bool, syscall.Errno) { return s.ready(selector.Readable), 0 })
	return ready
}

// TakeError implements [selector.System].
func (k *Kernel) TakeError(fd int) error { return k.do("TakeError", fd, (*socket).takeError) }

// StopLingering implements [selector.System]. No simulated Close waits.
func (k *Kernel) StopLingering(fd int) (resets bool) {
	resets, _ = call(k, "StopLingering", fd, func(s *socket) (bool, syscall.Errno) { return s.resetOnClose, 0 })
	return resets
}

// Unacknowledged implements [selector.System].
func (k *Kernel) Unacknowledged(fd int) (int, error) {
	return call(k, "Unacknowledged", fd, func(s *socket) (int, syscall.Errno) {
		if s.state == connected && s.finSent && !s.peer.finReceived {
			return s.unacked.Len() + 1, 0 // FIN counts as a byte.
		}
		return s.unacked.Len(), 0
	})
}

// CloseWrite implements [selector.System].
func (k *Kernel) CloseWrite(fd int) error {
	return k.do("CloseWrite", fd, func(s *socket) syscall.Errno {
		if s.state != connected {
			return cmp.Or(s.takeError(), syscall.ENOTCONN)
		}
		s.closeWrite()
		return 0
	})
}

// ResetOnClose implements [selector.System].
func (k *Kernel) ResetOnClose(fd int) error {
	return k.do("ResetOnClose", fd, func(s *socket) syscall.Errno {
		s.resetOnClose = true
		return 0
	})
}

// Close implements [selector.System].
func (k *Kernel) Close(fd int) error {
	return k.do("Close", fd, func(s *socket) syscall.Errno {
		if a := s.attached; a != nil && !a.selector.unreliable {
			k.breach("Close of descriptor %d while it is attached to slot %d", fd, a.slot)
		}
		k.close(fd)
		return 0
	})
}

func (k *Kernel) close(fd int) {
	k.descriptors[fd-firstDescriptor].close()
	k.descriptors[fd-firstDescriptor] = nil
	k.open--
}
