package sim

import (
	"cmp"
	"errors"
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

// DuplicatePollable implements [selector.Descriptors], for a [Descriptor]. Only one
// descriptor of a socket can be attached at a time.
func (k *Kernel) DuplicatePollable(f syscall.Conn) (fd int, err error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return -1, err
	}
	controlErr := raw.Control(func(theirs uintptr) { fd, err = call(k, "DuplicatePollable", int(theirs), k.duplicate) })
	return fd, cmp.Or(controlErr, err)
}

func (k *Kernel) duplicate(s *socket) (int, syscall.Errno) {
	if k.outOfDescriptors() {
		return -1, syscall.EMFILE
	}
	s.duplicates++
	return k.install(s), 0
}

// Native implements [selector.Descriptors].
func (*Kernel) Native(fd int) uintptr { return uintptr(fd) }

// Ready implements [selector.Descriptors].
func (k *Kernel) Ready(fd int, want selector.Events) selector.Events {
	events, _ := call(k, "Ready", fd, func(s *socket) (selector.Events, syscall.Errno) { return s.events(), 0 })
	if events&selector.Failed != 0 {
		return want | selector.HangUp
	}
	return events & want
}

// Close implements [selector.Descriptors].
func (k *Kernel) Close(fd int) error {
	return k.do("Close", fd, func(s *socket) syscall.Errno {
		if a := s.attached; a != nil && a.fd == fd && !a.selector.unreliable {
			k.breach("Close of descriptor %d while it is attached to slot %d", fd, a.slot)
		}
		k.close(fd)
		return 0
	})
}

func (k *Kernel) close(fd int) {
	if s := k.descriptors[fd-firstDescriptor]; s.duplicates > 0 {
		s.duplicates--
	} else {
		s.close()
	}
	k.descriptors[fd-firstDescriptor] = nil
	k.open--
}

// Descriptor adapts a simulated descriptor to [syscall.Conn] and [syscall.RawConn].
type Descriptor int

// SyscallConn returns d.
func (d Descriptor) SyscallConn() (syscall.RawConn, error) { return d, nil }

// Control calls f with the descriptor, on which any real system call fails.
func (d Descriptor) Control(f func(fd uintptr)) error {
	f(uintptr(d))
	return nil
}

// Read calls f once, and cannot wait.
func (d Descriptor) Read(f func(fd uintptr) (done bool)) error {
	if f(uintptr(d)) {
		return nil
	}
	return errors.ErrUnsupported
}

// Write is the same as Read.
func (d Descriptor) Write(f func(fd uintptr) (done bool)) error { return d.Read(f) }

// callControl calls the user's function, if there is one. The kernel must not be locked.
func callControl(control selector.Control, network, address string, fd int) error {
	if control == nil {
		return nil
	}
	return control(network, address, Descriptor(fd))
}
