//go:build linux && (amd64 || arm64)

package uring

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// RecvMode is the flags of a receive.
type RecvMode uint16

// The modes, which may be combined.
const (
	Multishot RecvMode = recvMultishot // Go on after the first result.
	PollFirst RecvMode = recvPollFirst // The socket is likely empty: do not try it yet.
)

// begin clears s for a new request. Requests are filled in field by field: a composite
// literal would be built on the stack, and copying it from there stalls the processor.
func (s *SQE) begin(opcode uint8, userData uint64, fd int32) {
	*s = SQE{}
	s.opcode, s.userData, s.fd = opcode, userData, fd
}

// maxTransfer keeps a length within the 32 bits of an SQE and of its result.
const maxTransfer = 1 << 30

func (s *SQE) setBuffer(p []byte) {
	s.addr, s.len = address(unsafe.SliceData(p)), uint32(min(len(p), maxTransfer))
}

// Recv receives into whole buffers taken from a BufferRing.
func (s *SQE) Recv(userData uint64, fd int32, from *BufferRing, mode RecvMode) {
	s.begin(opRecv, userData, fd)
	s.flags, s.bufGroup, s.ioprio = sqeBufferSelect, from.group, uint16(mode)
}

// sendFlags make a send to a full socket end with EAGAIN.
const sendFlags = unix.MSG_NOSIGNAL | unix.MSG_DONTWAIT

// Send sends some of p.
func (s *SQE) Send(userData uint64, fd int32, p []byte) {
	s.begin(opSend, userData, fd)
	s.setBuffer(p)
	s.opFlags = sendFlags
}

// Sendmsg sends some of the buffers that msg lists.
func (s *SQE) Sendmsg(userData uint64, fd int32, msg *unix.Msghdr) {
	s.begin(opSendmsg, userData, fd)
	s.opFlags, s.addr, s.len = sendFlags, address(msg), 1
}

// Read reads some of p from a file.
func (s *SQE) Read(userData uint64, fd int32, p []byte, offset int64) {
	s.begin(opRead, userData, fd)
	s.setBuffer(p)
	s.off = uint64(offset)
}

// Write writes some of p to a file.
func (s *SQE) Write(userData uint64, fd int32, p []byte, offset int64) {
	s.Read(userData, fd, p, offset)
	s.opcode = opWrite
}

// Fsync is fsync(2), or with dataOnly fdatasync(2).
func (s *SQE) Fsync(userData uint64, fd int32, dataOnly bool) {
	s.begin(opFsync, userData, fd)
	if dataOnly {
		s.opFlags = fsyncDataOnly
	}
}

// Poll completes once fd is ready for any of events.
func (s *SQE) Poll(userData uint64, fd int32, events uint32) {
	s.begin(opPollAdd, userData, fd)
	s.opFlags = events
}

// PollMultishot completes on each edge of events.
func (s *SQE) PollMultishot(userData uint64, fd int32, events uint32) {
	s.Poll(userData, fd, events)
	s.len = pollMultishot
}

// Cancel cancels the request whose user data is target. It posts a CQE of its
// own only if it finds nothing to cancel.
func (s *SQE) Cancel(userData, target uint64) {
	s.begin(opAsyncCancel, userData, -1)
	s.flags, s.addr = sqeSkipSuccess, target
}

// UserData returns what the request's CQEs will carry.
func (s *SQE) UserData() uint64 { return s.userData }

// More reports whether the request will post further CQEs.
func (c CQE) More() bool { return c.flags&cqeMore != 0 }

// Buffer returns the id of the buffer that a receive took, if it took one.
func (c CQE) Buffer() (id uint16, ok bool) {
	return uint16(c.flags >> cqeBufferShift), c.flags&cqeBuffer != 0
}

// SocketNonempty reports whether a receive left data behind.
func (c CQE) SocketNonempty() bool { return c.flags&cqeSockNonempty != 0 }

// Errno returns why the request failed, or zero.
func (c CQE) Errno() unix.Errno { return unix.Errno(max(-c.Result, 0)) }

// address hides p from the collector: see the package comment.
func address[T any](p *T) uint64 { return uint64(uintptr(unsafe.Pointer(p))) }
