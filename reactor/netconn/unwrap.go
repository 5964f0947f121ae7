package netconn

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

var (
	errInUse     = errors.New("a Write, a ReadFrom or a raw Read is under way")
	errNoHandler = fmt.Errorf("%w: the function given to Unwrap did not call SetHandler", reactor.ErrConfig)
)

// Unwrap ends the Conn, and gives its connection back to a [reactor.Handler] on the same loop.
// then runs as one of the connection's callbacks, and must call SetHandler, or the connection is
// closed. The new handler gets no OnOpen. It is offered a copy of buffered, such as what the reader
// from Hijack holds, then what the Conn had read ahead, then the rest. It gets OnShutdown and OnEOF
// even if they had come already. Its output follows all that Write accepted.
//
// Unwrap waits for the loop to come to it, though not for then. If it returns nil, then runs once,
// on a connection that has yet to end, so the new handler is sure of its OnClose. The Conn's
// methods return [net.ErrClosed] from then on, and even Close leaves the connection alone.
//
// After an error, then never runs, and the caller still has the Conn and must close it. That is so
// if the connection has ended, with the cause; during a Write; on any I/O loop, with
// [tasks.ErrDeadlock]; and with [tasks.ErrShutdown] once over 128 KiB have followed a shutdown.
func (c *Conn) Unwrap(buffered []byte, then func(*reactor.Conn)) error {
	if err := c.unwrap(buffered, then); err != nil {
		return c.opError("unwrap", err)
	}
	return nil
}

func (c *Conn) unwrap(buffered []byte, then func(*reactor.Conn)) error {
	switch {
	case then == nil:
		return tasks.ErrNilTask
	case executor.OnIOLoop():
		return tasks.ErrDeadlock
	case !c.writer.TryLock(): // The rest of it would land among the new handler's output.
		return cmp.Or(c.whyEnded(), errInUse)
	}
	defer c.writer.Unlock()

	outcome := make(chan error, 1)
	err := c.handle.Do(func(inner *reactor.Conn) {
		err := c.giveInputBack(buffered)
		outcome <- err
		if err == nil {
			handOver(inner, then)
		}
	})
	if err == nil {
		err = <-outcome
	}
	if errors.Is(err, net.ErrClosed) {
		return cmp.Or(c.whyEnded(), errBrokenPipe)
	}
	return err
}

// giveInputBack ends the Conn, or else changes nothing. It runs on the loop, so no input or
// ending can come between its checks and the change of handler.
func (c *Conn) giveInputBack(buffered []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed || c.cause != nil:
		return net.ErrClosed
	case c.late.lost:
		return tasks.ErrShutdown
	case c.inputLent:
		return errInUse
	}
	if err := hook.Unread(c.inner, buffered, c.waitingInput(), c.late.kept); err != nil {
		return err
	}
	c.late = lateInput{}
	c.endPause()
	c.markClosed()
	return nil
}

func handOver(inner *reactor.Conn, then func(*reactor.Conn)) {
	inner.SetHandler(unclaimed{})
	inner.SetWhenUnwritable(0)
	inner.ResumeRead()
	then(inner)
	if _, forgotten := hook.Handler(inner).(unclaimed); forgotten {
		_ = inner.CloseWithError(errNoHandler) // It refuses if then has closed the connection.
	}
	hook.RepeatShutdown(inner)
}

// lateInput is what arrives after a shutdown has ended the input of Read. Only Unwrap has a use for it.
type lateInput struct {
	kept []byte // Up to readAhead, and then it is all lost.
	lost bool
}

// setAside takes input that no Read will return. The caller holds the lock.
func (c *Conn) setAside(in []byte) {
	switch {
	case c.closed || c.cause != nil || c.inputEnd != tasks.ErrShutdown:
	case c.late.lost || len(c.late.kept)+len(in) > readAhead:
		c.late = lateInput{lost: true}
	default:
		c.late.kept = append(c.late.kept, in...)
	}
}

// unclaimed is the handler of a connection between its Conn and SetHandler.
type unclaimed struct{ reactor.BaseHandler }
