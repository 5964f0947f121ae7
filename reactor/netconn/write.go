package netconn

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// maxPiece is how far one Write can take queued output past the high-water mark.
const maxPiece = 128 << 10

var errBrokenPipe = os.NewSyscallError("write", syscall.EPIPE)

// Write hands a copy of p to the loop, and waits only while the connection has more
// than [reactor.ConnConfig.HighWater] queued. The bytes that it counts are sent,
// even if it fails or Close comes next, unless the connection breaks.
func (c *Conn) Write(p []byte) (int, error) {
	n, err := c.write(p)
	if err != nil {
		err = c.opError("write", err)
	}
	return n, err
}

func (c *Conn) write(p []byte) (n int, err error) {
	if !c.writer.TryLock() {
		if c.inner.Loop().Group().InLoop() { // The other Write may be waiting for a loop, or for the peer.
			return 0, tasks.ErrDeadlock
		}
		c.writer.Lock()
	}
	defer c.writer.Unlock()
	for {
		piece := p[n:min(len(p), n+c.piece)]
		if err := c.send(piece); err != nil {
			return n, err
		}
		if n += len(piece); n == len(p) {
			return n, nil
		}
	}
}

// send takes all of p or none.
func (c *Conn) send(p []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if err := c.writeRefusal(); err != nil {
			return err
		}
		err := c.handle.TrySend(p)
		if err != nil {
			c.wrote = false
			err = c.sendWhenRoom(p)
		}
		if c.wrote = err == nil; !errors.Is(err, context.Canceled) {
			return err
		}
	}
}

func (c *Conn) writeRefusal() error {
	switch {
	case c.closed:
		return net.ErrClosed
	case c.writeDeadline.passed:
		return os.ErrDeadlineExceeded
	case c.writeClosed:
		return errBrokenPipe
	}
	return c.cause
}

// sendWhenRoom waits without the lock. It returns [context.Canceled] when
// writeRefusal may have a new answer.
func (c *Conn) sendWhenRoom(p []byte) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c.stopWaiting = cancel
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		c.stopWaiting = nil
	}()

	switch err := c.handle.Send(ctx, p); {
	case errors.Is(err, reactor.ErrUnwritable): // Send does not wait on a loop.
		return tasks.ErrDeadlock
	case !errors.Is(err, net.ErrClosed):
		return err
	case c.onLoop():
		return errBrokenPipe
	}
	<-ctx.Done() // The connection is ending, and OnClose is about to tell why.
	return ctx.Err()
}

// wakeWriter reports whether there was one.
func (c *Conn) wakeWriter() bool {
	if c.stopWaiting != nil {
		c.stopWaiting()
	}
	return c.stopWaiting != nil
}

// CloseWrite ends the stream after all that Write has accepted, and does not wait
// for that. Read goes on, and Write fails with [syscall.EPIPE].
func (c *Conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return c.opError("close", net.ErrClosed)
	case c.writeClosed:
		return nil
	}
	err := c.handle.Do(func(inner *reactor.Conn) { _ = inner.CloseWrite() })
	if err != nil {
		return c.opError("close", cmp.Or(c.cause, errBrokenPipe))
	}
	c.writeClosed = true
	c.wakeWriter()
	return nil
}
