// Package uring is a binding for the part of io_uring that ringloop uses, as of
// Linux 6.1. It knows the ABI and nothing about connections.
//
// The kernel holds addresses as plain numbers. Whoever prepares an SQE must keep
// its memory on the heap, and referenced, until the final CQE.
package uring

// io_uring_setup flags.
const (
	setupCQSize       = 1 << 3
	setupSubmitAll    = 1 << 7
	setupSingleIssuer = 1 << 12
	setupDeferTaskrun = 1 << 13
)

// Feature bits that io_uring_setup returns.
const (
	featSingleMmap = 1 << 0
	featNoDrop     = 1 << 1
	featExtArg     = 1 << 8
	featCQESkip    = 1 << 11
	featNoIOWait   = 1 << 17 // Linux 6.15.

	featRequired = featSingleMmap | featNoDrop | featExtArg | featCQESkip
)

// io_uring_enter flags.
const (
	enterGetEvents      = 1 << 0
	enterExtArg         = 1 << 3
	enterRegisteredRing = 1 << 4
	enterNoIOWait       = 1 << 7
)

// io_uring_register opcodes.
const (
	registerRingFDs   = 20
	unregisterRingFDs = 21
	registerPbufRing  = 22
)

// Offsets for mmap.
const (
	offRings = 0
	offSQEs  = 0x10000000
)

// Opcodes.
const (
	opFsync       = 3
	opPollAdd     = 6
	opSendmsg     = 9
	opAsyncCancel = 14
	opRead        = 22
	opWrite       = 23
	opSend        = 26
	opRecv        = 27
)

// Bits of an SQE's flags, ioprio, len and opFlags fields.
const (
	sqeBufferSelect = 1 << 5
	sqeSkipSuccess  = 1 << 6

	recvPollFirst = 1 << 0
	recvMultishot = 1 << 1

	pollMultishot = 1 << 0

	fsyncDataOnly = 1 << 0
)

// Bits of a CQE's flags.
const (
	cqeBuffer       = 1 << 0
	cqeMore         = 1 << 1
	cqeSockNonempty = 1 << 2
	cqeBufferShift  = 16
)

// Sizes that the kernel accepts.
const (
	MaxSubmissions = 32768
	MaxCompletions = 65536
	MaxBuffers     = 32768
)

// SQE is struct io_uring_sqe: one request.
type SQE struct {
	opcode   uint8
	flags    uint8
	ioprio   uint16
	fd       int32
	off      uint64
	addr     uint64
	len      uint32
	opFlags  uint32
	userData uint64
	bufGroup uint16
	_        [22]byte
}

// CQE is struct io_uring_cqe: one result.
type CQE struct {
	UserData uint64
	Result   int32 // A count or descriptor, or a negated errno.
	flags    uint32
}

// params is struct io_uring_params.
type params struct {
	sqEntries uint32
	cqEntries uint32
	flags     uint32
	_         [2]uint32
	features  uint32
	_         [4]uint32
	sqOff     sqOffsets
	cqOff     cqOffsets
}

// sqOffsets is struct io_sqring_offsets.
type sqOffsets struct {
	head, tail uint32
	_          [4]uint32
	array      uint32
	_          [3]uint32
}

// cqOffsets is struct io_cqring_offsets.
type cqOffsets struct {
	head, tail uint32
	_          [3]uint32
	cqes       uint32
	_          [4]uint32
}

// geteventsArg is struct io_uring_getevents_arg.
type geteventsArg struct {
	_  [16]byte
	ts uint64
}

// rsrcUpdate is struct io_uring_rsrc_update.
type rsrcUpdate struct {
	offset uint32
	_      uint32
	data   uint64
}

// bufReg is struct io_uring_buf_reg.
type bufReg struct {
	ringAddr    uint64
	ringEntries uint32
	group       uint16
	_           [26]byte
}

// buf is struct io_uring_buf. The ring's tail overlays the first entry's last field.
type buf struct {
	addr uint64
	len  uint32
	id   uint16
	tail uint16
}
