package stream

import "github.com/ringloop/ringloop/internal/endpoint/registry"

// What follows is for a caller that goes through the connections of a loop. It may lead to
// callbacks, so no callback may call it.

// VisitEvents is [registry.Table.Visit] for the Events of connections.
func (s *Shared) VisitEvents(from, limit int, visit func(Events)) (next int, more bool) {
	return s.table.Visit(from, limit, func(owner registry.Endpoint) {
		if e, ok := owner.(*endpoint); ok {
			visit(e.events)
		}
	})
}

// HasOpened reports whether OnOpen has been called.
func (c *Conn) HasOpened() bool { return c.opened }

// ShutDownIfOpen gives the connection its one OnShutdown ahead of the loop's. One that is
// still starting is left to go on, and can be given it later.
func (c *Conn) ShutDownIfOpen() {
	if c.opened {
		c.entry.NotifyShutdownNow()
	}
}

// CutShort ends the connection as the timeout of a loop's shutdown does (C18), and reports
// whether it had yet to end.
func (c *Conn) CutShort(cause error) bool {
	if c.closed() {
		return false
	}
	c.abortUnlessSent(cause)
	return true
}
