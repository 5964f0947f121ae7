package stream

import (
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector"
)

// endpoint adapts a Conn to [registry.Endpoint].
type endpoint Conn

func (e *endpoint) Complete(result *selector.Completion) {
	c := (*Conn)(e)
	defer c.recoverCallback()
	switch {
	case result.More:
		// Flushing at once finds the connection still in the processor's cache.
		c.flushing = true
		c.received(result.Data)
		c.flush()
	case result.Op == selector.Send:
		c.sendEnded(result)
	case result.Op == selector.Receive:
		c.receiveEnded(result.Errno)
	default:
		c.pollEnded(result.Errno)
	}
}

func (e *endpoint) Flush() {
	c := (*Conn)(e)
	defer c.recoverCallback()
	c.flush()
}

func (e *endpoint) Shutdown() {
	switch c := (*Conn)(e); {
	case c.closingOrLater():
	case !c.opened:
		c.Abort(executor.ErrShutdown)
	default:
		c.Guard(c.events.ShuttingDown)
	}
}

func (e *endpoint) Abort(cause error) { (*Conn)(e).abortUnlessSent(cause) }

func (e *endpoint) SoleOwner() bool { return !e.exposed }

func (e *endpoint) Released(settled bool) { (*Conn)(e).release(settled) }
