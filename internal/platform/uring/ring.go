//go:build linux && (amd64 || arm64)

package uring

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Ring is an io_uring instance. It belongs to the thread that made it, which
// must stay locked until Close.
type Ring struct {
	sqes     []SQE
	cqes     []CQE
	prepared uint32 // The submission tail, ahead of the kernel's copy until Enter.
	taken    uint32 // The kernel's submission head, as of the last Enter.
	reaped   uint32 // The completion head, ahead of the kernel's copy until Enter.
	posted   uint32 // The kernel's completion tail, as of the last Enter.

	sqHead, sqTail *atomic.Uint32
	cqHead, cqTail *atomic.Uint32

	fd         int
	enterFD    uintptr // The descriptor, or its registered index.
	enterFlags uintptr
	mappings   [][]byte

	// The kernel reads these by address, so they live here and not on a stack.
	waitArg geteventsArg
	timeout unix.Timespec
}

// New makes a ring whose work runs only inside Enter. The kernel rounds the
// sizes up to powers of two. An error names the step that failed.
func New(submissions, completions int) (*Ring, error) {
	p := params{
		cqEntries: uint32(completions),
		flags:     setupSingleIssuer | setupDeferTaskrun | setupSubmitAll | setupCQSize,
	}
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, uintptr(submissions), uintptr(unsafe.Pointer(&p)), 0)
	if errno != 0 {
		return nil, os.NewSyscallError("io_uring_setup", errno)
	}
	r := &Ring{fd: int(fd), enterFD: fd}
	if err := r.mapQueues(&p); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	if p.features&featNoIOWait != 0 {
		r.enterFlags |= enterNoIOWait // Or an idle loop shows as a core stuck in iowait.
	}
	// A registered ring saves a lookup on each Enter. A thread has room for 16.
	self := rsrcUpdate{offset: ^uint32(0), data: uint64(fd)}
	if r.register(registerRingFDs, unsafe.Pointer(&self)) == 0 {
		r.enterFD = uintptr(self.offset)
		r.enterFlags |= enterRegisteredRing
	}
	return r, nil
}

func (r *Ring) mapQueues(p *params) error {
	if missing := featRequired &^ p.features; missing != 0 {
		return fmt.Errorf("io_uring_setup: features %#x are missing: %w", missing, unix.ENOTSUP)
	}
	size := max(p.sqOff.array+4*p.sqEntries, p.cqOff.cqes+uint32(unsafe.Sizeof(CQE{}))*p.cqEntries)
	rings, err := r.mapShared(offRings, int(size))
	if err != nil {
		return err
	}
	sqes, err := r.mapShared(offSQEs, int(unsafe.Sizeof(SQE{}))*int(p.sqEntries))
	if err != nil {
		return err
	}
	r.sqes = unsafe.Slice(at[SQE](sqes, 0), p.sqEntries)
	r.cqes = unsafe.Slice(at[CQE](rings, p.cqOff.cqes), p.cqEntries)
	r.sqHead = at[atomic.Uint32](rings, p.sqOff.head)
	r.sqTail = at[atomic.Uint32](rings, p.sqOff.tail)
	r.cqHead = at[atomic.Uint32](rings, p.cqOff.head)
	r.cqTail = at[atomic.Uint32](rings, p.cqOff.tail)

	// SQEs are used in order, so the index array never changes.
	for i := range p.sqEntries {
		*at[uint32](rings, p.sqOff.array+4*i) = i
	}
	return nil
}

func (r *Ring) mapShared(offset int64, size int) ([]byte, error) {
	mem, err := unix.Mmap(r.fd, offset, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return nil, os.NewSyscallError("mmap of io_uring queues", err)
	}
	r.mappings = append(r.mappings, mem)
	return mem, nil
}

// at views part of a mapping, and is valid until that is unmapped.
func at[T any](mem []byte, offset uint32) *T { return (*T)(unsafe.Pointer(&mem[offset])) }

func (r *Ring) register(opcode uintptr, arg unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall6(unix.SYS_IO_URING_REGISTER, uintptr(r.fd), opcode, uintptr(arg), 1, 0, 0)
	return errno
}

// Registered reports whether Enter names the ring by a registered index.
func (r *Ring) Registered() bool { return r.enterFlags&enterRegisteredRing != 0 }

// HidesIOWait reports whether waits are kept out of the system's iowait figure.
func (r *Ring) HidesIOWait() bool { return r.enterFlags&enterNoIOWait != 0 }

// Close releases the ring, dropping what was not submitted. The kernel cancels
// the rest in the background, so reap whatever holds a socket or memory first.
func (r *Ring) Close() error {
	var err error
	if r.Registered() { // The registration and each mapping would keep the ring alive.
		self := rsrcUpdate{offset: uint32(r.enterFD)}
		if errno := r.register(unregisterRingFDs, unsafe.Pointer(&self)); errno != 0 {
			err = os.NewSyscallError("io_uring_register to drop the ring", errno)
		}
	}
	for _, mem := range r.mappings {
		err = errors.Join(err, unix.Munmap(mem))
	}
	err = errors.Join(err, unix.Close(r.fd))
	*r = Ring{fd: -1}
	return err
}
