//go:build linux && (amd64 || arm64)

package uring

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// cacheLine staggers the buffers. At a stride of a power of two, their first
// bytes would all compete for the same few cache sets.
const cacheLine = 64

// BufferRing is a group of equal buffers for the kernel to receive into. They
// are outside the Go heap, and cost memory only once they have been used.
type BufferRing struct {
	entries   []buf
	data      []byte
	size      int
	stride    int
	tail      uint16
	published uint16
	group     uint16
	mapping   []byte
}

// NewBufferRing registers count buffers, a power of two, as the given group.
// The ring starts empty.
func (r *Ring) NewBufferRing(group uint16, count, size int) (*BufferRing, error) {
	page := os.Getpagesize()
	header := (count*int(unsafe.Sizeof(buf{})) + page - 1) &^ (page - 1)
	stride := (size+cacheLine-1)&^(cacheLine-1) | cacheLine
	mem, err := unix.Mmap(-1, 0, header+count*stride, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, os.NewSyscallError("mmap of receive buffers", err)
	}
	b := &BufferRing{
		entries: unsafe.Slice(at[buf](mem, 0), count), data: mem[header:],
		size: size, stride: stride, group: group, mapping: mem,
	}
	reg := bufReg{ringAddr: address(&mem[0]), ringEntries: uint32(count), group: group}
	if errno := r.register(registerPbufRing, unsafe.Pointer(&reg)); errno != 0 {
		return nil, errors.Join(os.NewSyscallError("io_uring_register of a buffer ring", errno), b.Release())
	}
	return b, nil
}

// Size returns the size of each buffer.
func (b *BufferRing) Size() int { return b.size }

// Bytes returns the first n bytes of a buffer, valid until it is provided again.
func (b *BufferRing) Bytes(id uint16, n int) []byte {
	start := int(id) * b.stride
	return b.data[start : start+n : start+n]
}

// Provide puts a buffer in the ring, as of the next Publish.
func (b *BufferRing) Provide(id uint16) {
	e := &b.entries[int(b.tail)&(len(b.entries)-1)]
	// Field by field, since the first entry also holds the ring's tail.
	e.addr, e.len, e.id = address(&b.data[int(id)*b.stride]), uint32(b.size), id
	b.tail++
}

// Publish lets the kernel see the provided buffers.
func (b *BufferRing) Publish() {
	if b.published == b.tail {
		return
	}
	b.published = b.tail
	// Go has no 16-bit atomics, so the id beside the tail is stored with it.
	first := &b.entries[0]
	(*atomic.Uint32)(unsafe.Pointer(&first.id)).Store(uint32(first.id) | uint32(b.tail)<<16)
}

// Release unmaps the buffers. No receive may still be able to pick one.
func (b *BufferRing) Release() error { return unix.Munmap(b.mapping) }
