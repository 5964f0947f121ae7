package selector

import (
	"net/netip"
	"time"
)

// System makes the calls that finish at once. Each loop has one, which outlives
// its selectors. Errors wrap a syscall.Errno, and EINTR is never among them.
//
// Now and Wake are safe from any goroutine, even after Release. The rest belong
// to the loop.
type System interface {
	// Now reads the monotonic clock, as the time since some fixed start.
	Now() time.Duration
	// Wake ends the current wait of the loop's selector, or else its next one.
	Wake()
	// Release frees what Wake uses, once no Wake is under way.
	Release() error

	// Socket makes a non-blocking stream socket that can reach peer. A TCP one
	// has TCP_NODELAY and keep-alive on.
	Socket(peer Address) (fd int, err error)
	// Connect begins to connect. Unless it fails, poll for Writable and then
	// call Connected.
	Connect(fd int, peer Address) error
	// Connected returns the outcome of Connect, or EINPROGRESS.
	Connected(fd int) error
	// Accept takes one waiting connection, or returns EAGAIN. A shared listener is one
	// that others may accept from, shut down or make blocking.
	Accept(listener int, shared bool) (fd int, err error)
	// LocalAddress returns the socket's own address.
	LocalAddress(fd int) (Address, error)
	// PeerAddress returns the peer's address. It may fail after a reset.
	PeerAddress(fd int) (Address, error)

	// Write sends as much of bufs as the socket takes now, or returns EAGAIN.
	// No Send may be in flight on fd.
	Write(fd int, bufs [][]byte) (int, error)
	// SendFile is Write for up to n bytes of a file. It returns zero at the
	// file's end.
	SendFile(fd, file int, offset int64, n int) (int, error)
	// Readable reports whether a Receive, or an Accept, would have a result at once.
	Readable(fd int) bool
	// TakeError returns the error that the socket holds for its next call, or nil.
	// That call then finds only an end of stream, or EPIPE.
	TakeError(fd int) error
	// Unacknowledged returns how many sent bytes the peer has yet to take.
	Unacknowledged(fd int) (int, error)
	// CloseWrite sends FIN after the bytes already sent.
	CloseWrite(fd int) error
	// ResetOnClose makes Close drop unsent bytes and reset the peer.
	ResetOnClose(fd int) error
	// StopLingering turns off an SO_LINGER that would make Close wait. It leaves one
	// of zero seconds, which is ResetOnClose, and reports that.
	StopLingering(fd int) (resets bool)
	// Close closes a descriptor that is not attached to a selector.
	Close(fd int) error
}

// Address is one end of a socket: an IP address and port, or else a Unix path,
// which is empty for an unnamed socket.
type Address struct {
	IP   netip.AddrPort
	Path string
}
