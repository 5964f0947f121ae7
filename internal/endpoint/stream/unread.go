package stream

import (
	"net"

	"github.com/ringloop/ringloop/internal/executor"
)

// Unread takes back input that the handler has used, and its OnEOF, for the handler that is to
// follow. The pieces go in front of what is held. OnData and OnEOF must not be under way.
//
// It changes nothing if the connection is ending, or has had its one OnShutdown.
func (c *Conn) Unread(pieces ...[]byte) error {
	switch {
	case c.phase != phaseOpen || c.handshaking():
		return net.ErrClosed
	case c.entry.Notified():
		return executor.ErrShutdown
	}
	c.in.Prepend(&c.site.pool, pieces...)
	c.input = min(c.input, inputEnded)
	c.offerAgain()
	return nil
}
