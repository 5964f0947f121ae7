package hook

// These are for package netconn. Each conn is a *reactor.Conn, and the caller is its loop.
var (
	// MaxOutput returns the connection's setting.
	MaxOutput func(conn any) int
	// Handler returns the reactor.Handler beneath the connection's layers.
	Handler func(conn any) any
	// Unread puts a copy of the pieces in front of the connection's input, and makes OnEOF due
	// again if it has come. It refuses if the connection is ending or has had OnShutdown. Only a
	// function given to Handle.Do may call it.
	Unread func(conn any, pieces ...[]byte) error
)
