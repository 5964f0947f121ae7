package hook

import "os"

// These are for package netconn. Each conn is a *reactor.Conn, and the caller is its loop.
var (
	// MaxOutput returns the connection's setting.
	MaxOutput func(conn any) int
	// Handler returns the reactor.Handler beneath the connection's layers.
	Handler func(conn any) any
	// Unread puts a copy of the pieces in front of the connection's input, and makes OnEOF due
	// again if it has come. It refuses if the connection is ending. Only a function given to
	// Handle.Do may call it.
	Unread func(conn any, pieces ...[]byte) error
	// RepeatShutdown tells a new handler of an OnShutdown that the old one got, after offering it
	// the input. It must be the last step of a function given to Handle.Do.
	RepeatShutdown func(conn any)
	// OfferFile is SendFile for a region that may end early, which harms nothing. Each piece is
	// sent through gate, and the region ends when that returns zero. OfferFile reports whether it
	// took the region. It takes none that would be encrypted.
	OfferFile func(conn any, f *os.File, offset, n int64, gate func(send func() (int, error)) (int, error)) bool
)

// SendNow is Handle.Send for a caller that will wait for the kernel anyway, and so gains nothing from
// sharing a post. If the loop can be borrowed, the caller makes the system call itself. SendNow takes
// all of p, which must be within MaxOutput, or else none. Any goroutine may call it.
var SendNow func(conn any, p []byte) (taken bool)
