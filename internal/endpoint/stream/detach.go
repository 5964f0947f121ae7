package stream

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/ringloop/ringloop/internal/selector"
)

var errDetachTLS = fmt.Errorf("a TLS connection cannot leave its loop: %w", errors.ErrUnsupported)

// handover is a Detach under way.
type handover struct {
	socket selector.NetConn // It has its own descriptor, so closing ours sends the peer nothing.
	ready  bool             // All output is in the kernel, and the selector can take no more input.
	done   func(socket selector.NetConn, unused []byte, err error)
}

// Detach sends what is queued, stops receiving and then hands the socket to done, which
// follows OnClose (C33). If it returns an error, nothing has changed.
func (c *Conn) Detach(done func(socket selector.NetConn, unused []byte, err error)) error {
	if err := c.endingRefusal(); err != nil {
		return err
	}
	if c.Relayed() {
		return fmt.Errorf("%w: %w", errRelayed, errors.ErrUnsupported)
	}
	if !c.stage().transparent() {
		return errDetachTLS
	}
	socket, err := c.site.system.ExportConn(c.entry.FD())
	if err != nil {
		return err
	}
	c.exposed = true
	c.ensureExtras().handover = &handover{socket: socket, done: done}
	c.advancePhase(phaseDetaching)
	return nil
}

// continueDetaching waits for the receive's last completion, since one that is being
// cancelled can still take input from the socket.
func (c *Conn) continueDetaching() {
	if c.handshaking() {
		c.stage().abandonHandshake()
	}
	if c.Queued() > 0 || c.entry.InFlight(selector.Receive|selector.Send) {
		c.ensureWatchdog()
		return
	}
	c.extras.handover.ready = true
	c.closeSocket(ErrDetached)
}

// endHandover takes what the next owner gets, or closes its socket if the connection has
// ended first. It returns the call that tells which.
func (c *Conn) endHandover() (tell func()) {
	h := c.extras.handover
	c.extras.handover = nil
	if !h.ready {
		_ = h.socket.Close()
		return func() { h.done(nil, nil, c.cause()) }
	}
	unused := bytes.Clone(c.in.Bytes())
	c.in.Release(&c.site.pool)
	return func() { h.done(h.socket, unused, nil) }
}
