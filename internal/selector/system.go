package selector

import (
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
)

// System makes the calls that need no selector. Each loop has one, which outlives
// its selectors.
//
// A method belongs to the loop and does not wait for the network, unless it is marked
// "Any goroutine". Those that are marked work even after Release. The error of a failed
// call wraps a syscall.Errno, and is never EINTR. What a System cannot do at all gives
// errors.ErrUnsupported.
type System interface {
	Clock
	Descriptors
	Streams
	Listeners
	Datagrams
	Files
	Disk
}

// Clock is a loop's time and its wakeup.
type Clock interface {
	// Now reads the monotonic clock, as the time since some fixed start. Any goroutine.
	Now() time.Duration
	// Wake ends the current wait of the loop's selector, or else its next one. Any goroutine.
	Wake()
	// Release frees what Wake uses, once no Wake is under way.
	Release() error
}

// Descriptors is the calls for a descriptor of any kind.
type Descriptors interface {
	// DuplicatePollable returns a descriptor of the caller's own for a user's file, and
	// leaves its blocking mode alone. It refuses a file that is always ready. Any goroutine.
	DuplicatePollable(f syscall.Conn) (fd int, err error)
	// Ready returns those of want that hold now. After a failure or a hang-up, that is all
	// of want and HangUp. A signal may make it return none.
	Ready(fd int, want Events) Events
	// Native returns the operating system's own name for a socket, for a user to set options on.
	Native(fd int) uintptr
	// Close closes a descriptor that is not attached to a selector. Any goroutine.
	Close(fd int) error
}

// Streams is the calls for TCP and Unix connections.
type Streams interface {
	// Socket makes a non-blocking stream socket that can reach peer. A TCP one
	// has TCP_NODELAY and keep-alive on.
	Socket(peer Address) (fd int, err error)
	// CallControl calls control on a socket that is about to connect, and returns its error.
	CallControl(control Control, network, address string, fd int) error
	// Connect begins to connect. Unless it fails, poll for Writable and then
	// call Connected.
	Connect(fd int, peer Address) error
	// Connected returns the outcome of Connect, or EINPROGRESS.
	Connected(fd int) error
	// LocalAddress returns the socket's own address.
	LocalAddress(fd int) (Address, error)
	// PeerAddress returns the peer's address. It may fail after a reset.
	PeerAddress(fd int) (Address, error)

	// Write sends as much of bufs as the socket takes now, or returns EAGAIN.
	// No Send may be in flight on fd. Another goroutine may call it while the loop is in Select.
	Write(fd int, bufs [][]byte) (int, error)
	// Readable reports whether a Receive, or an Accept, would have a result at once.
	Readable(fd int) bool
	// TakeError returns the error that the socket holds for its next call, or nil.
	// That call then finds only an end of stream, or EPIPE.
	TakeError(fd int) error
	// Unacknowledged returns how many sent bytes the peer has yet to take.
	Unacknowledged(fd int) (int, error)
	// CloseWrite sends FIN after the bytes already sent. On a socket that has failed it
	// returns what Write would.
	CloseWrite(fd int) error
	// ResetOnClose makes Close drop unsent bytes and reset the peer.
	ResetOnClose(fd int) error
	// StopLingering turns off an SO_LINGER that would make Close wait. It leaves one
	// of zero seconds, which is ResetOnClose, and reports that.
	StopLingering(fd int) (resets bool)
	// KeepNonblocking undoes what another holder of the socket may have done. Only SendFile and
	// Splice depend on it.
	KeepNonblocking(fd int)
	// NewPipe returns a Pipe, or an error if the caller had better copy.
	NewPipe() (Pipe, error)

	// AdoptConn returns a non-blocking duplicate of a connection's socket, and leaves nc open.
	// It refuses any nc that is more than its socket. Any goroutine.
	AdoptConn(nc net.Conn) (fd int, err error)
	// ExportConn returns a connection that outlives fd, and leaves the socket's options alone.
	// It must not be used or closed until fd is closed.
	ExportConn(fd int) (NetConn, error)
}

// NetConn is a TCP or Unix stream connection of package net.
type NetConn interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

// Listeners is the calls for listening stream sockets.
type Listeners interface {
	// ListenStream makes listening sockets, on a network and address as in net.Listen.
	// It blocks while it looks up a name. Any goroutine.
	ListenStream(network, address string, options ListenOptions) (fds []int, bound net.Addr, err error)
	// AdoptListener takes the socket of a TCP or Unix listener, and closes ln if that works.
	// Unless tune is nil, the loop that serves a connection from it calls tune first, to set
	// the options that Socket would. Any goroutine.
	AdoptListener(ln net.Listener) (fd int, tune func(fd int) error, err error)
	// ExportListener returns a duplicate of a listening socket, for another process. Any goroutine.
	ExportListener(fd int, name string) (*os.File, error)
	// Accept takes one waiting connection, or returns EAGAIN. peer is zero if a reset has
	// made it unknown. A shared listener is one that others may accept from, shut down or
	// make blocking.
	Accept(listener int, shared bool) (fd int, peer Address, err error)
}

// Files is the calls for files that connections send. ReadFile and SendFile wait for a disk,
// unless the bytes are cached.
type Files interface {
	// ReadCached reports whether it could fill p, which is not empty, without waiting for a disk.
	ReadCached(f *os.File, p []byte, offset int64) bool
	// HoldFile returns a descriptor for f that stays valid until release is called, even
	// if f is closed. It is for the calls below, and not for Close.
	HoldFile(f *os.File) (file int, release func(), err error)
	// Cached guesses whether n bytes, at least one, can be read without waiting for a disk.
	// It is also true if Preload could not help.
	Cached(file int, offset int64, n int) bool
	// Preload brings n bytes into the cache as far as it can, and does not wait for that.
	// Then it calls done, on any goroutine. The file must stay held until then.
	Preload(file int, offset int64, n int, done func())
	// ReadFile makes one read at offset. It returns zero at the file's end.
	ReadFile(file int, p []byte, offset int64) (int, error)
	// SendFile is Write for up to n bytes of a file. It returns zero at the file's end.
	SendFile(fd, file int, offset int64, n int) (int, error)
}

// Address is one end of a socket: an IP address and port, or else a Unix path,
// which is empty for an unnamed socket.
type Address struct {
	IP   netip.AddrPort
	Path string
}

// Net returns a as a [*net.TCPAddr] or a [*net.UnixAddr].
func (a Address) Net() net.Addr {
	if a.IP.IsValid() {
		return net.TCPAddrFromAddrPort(a.IP)
	}
	return &net.UnixAddr{Net: "unix", Name: a.Path}
}

// Unmap returns a with an IPv4 address in its own form, as the seam has them.
func Unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

// Control is the user's function for setting socket options, as in package net.
type Control = func(network, address string, c syscall.RawConn) error

// ListenOptions says how to bind sockets to an address.
type ListenOptions struct {
	Sockets   int // How many to make, all on the port of the first. More than one needs ReusePort.
	ReusePort bool
	Control   Control // Called on each before it is bound. It may be nil.
}
