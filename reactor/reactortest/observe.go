package reactortest

import (
	"errors"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/reactor"
)

var _ hook.Observer = connectionsOnly{}

// Started implements [hook.Observer]. What the loop itself dials has no Peer yet.
func (c connectionsOnly) Started(fd int, conn any) {
	if p := c.sim.bySocket[*c.sim.kernel.PeerOf(fd)]; p != nil {
		p.conn, p.inBacklog, p.closed, p.err = conn.(*reactor.Conn), false, false, nil
		c.sim.byConn[p.conn] = p
	}
}

// Ended implements [hook.Observer].
func (c connectionsOnly) Ended(conn any, err error) {
	if p := c.sim.byConn[conn.(*reactor.Conn)]; p != nil {
		delete(c.sim.byConn, p.conn)
		p.closed, p.err = true, err
		if !errors.Is(err, reactor.ErrDetached) { // Otherwise it may be adopted again.
			delete(c.sim.bySocket, *p.socket)
		}
	}
}
