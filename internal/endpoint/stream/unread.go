package stream

import "net"

// Unread takes back input that the handler has used, and its OnEOF, for the handler that is to
// follow. The pieces go in front of what is held. OnData and OnEOF must not be under way.
//
// It changes nothing if the connection is ending.
func (c *Conn) Unread(pieces ...[]byte) error {
	if c.phase != phaseOpen || c.handshaking() {
		return net.ErrClosed
	}
	c.in.Prepend(&c.site.pool, pieces...)
	c.input = min(c.input, inputEnded)
	c.offerAgain()
	return nil
}

// RepeatShutdown calls tell if the connection has had its OnShutdown. The held input is offered
// first, since a handler that is told to shut down may take no more. No method of the handler
// may be under way.
func (c *Conn) RepeatShutdown(tell func()) {
	if !c.entry.Notified() {
		return
	}
	c.deliverHeld()
	if !c.closingOrLater() {
		tell()
	}
}
