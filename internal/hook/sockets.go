package hook

import (
	"net"

	"github.com/ringloop/ringloop/internal/selector"
)

// OnDemand is how package netconn asks Group.Serve for a listener that starts paused,
// and takes no connection before the last has had its chance to pause it again.
type OnDemand struct{ net.Listener }

// Socket is a simulated descriptor, and what is to serve it.
type Socket struct {
	FD      int
	Handler any // A reactor.Handler.
	Config  any // A reactor.ListenConfig for Listen, a reactor.ConnConfig for Attach.
}

// Observer is a Machine's System that follows connections. Each conn is a *reactor.Conn.
type Observer interface {
	// Started comes before any callback.
	Started(fd int, conn any)
	// Ended tells why a connection ended, whether or not it had opened.
	Ended(conn any, err error)
}

// These belong to the *reactor.Loop of a stepped group. Those that take a Socket own
// its descriptor, unless they return an error.
var (
	// Listen serves a listening socket, and returns its *reactor.Listener.
	Listen func(loop any, s Socket, addr selector.Address) (listener any, err error)
	// Attach serves a connected socket as if it had been accepted or dialled, and
	// returns its *reactor.Conn.
	Attach func(loop any, s Socket, dialled bool) (conn any, err error)
	// Descriptor returns that of a *reactor.Conn, as its Control would lend it.
	Descriptor func(conn any) int
	// Buffers returns how many chunks of input and output the loop has in use.
	Buffers func(loop any) int
)
