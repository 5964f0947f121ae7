package netconn

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// maxPiece is how far one Write can take queued output past the high-water mark.
const maxPiece = 128 << 10

var errBrokenPipe = os.NewSyscallError("write", syscall.EPIPE)

// Write waits until the kernel has all of p, as that of package net does, so a program
// may close and exit next. The bytes that it counts are sent even if a deadline or Close
// cuts it short, unless the connection breaks.
//
// On a loop it cannot wait, and returns once the connection's loop has a copy.
func (c *Conn) Write(p []byte) (int, error) {
	n, err := c.write(p)
	if err == nil {
		err = c.awaitKernel()
	}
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
	return c.sendInPieces(p)
}

// sendInPieces needs the writer's lock.
func (c *Conn) sendInPieces(p []byte) (n int, err error) {
	for {
		piece := p[n:min(len(p), n+c.piece)]
		if err := c.send(piece); err != nil {
			return n, err
		}
		n += len(piece)
		if n == len(p) {
			return n, nil
		}
	}
}

// send takes all of p or none.
func (c *Conn) send(p []byte) error {
	for {
		ctx, refusal := c.writeContext()
		if refusal != nil {
			return refusal
		}
		if hook.SendNow(c.inner, p) {
			return nil
		}
		err := c.handle.Send(ctx, p)
		switch cause, broken := errors.AsType[*os.SyscallError](err); {
		case broken:
			return cause
		case errors.Is(err, reactor.ErrUnwritable): // Send does not wait on a loop.
			return tasks.ErrDeadlock
		case errors.Is(err, context.Canceled):
		case !errors.Is(err, net.ErrClosed):
			return err
		case c.onLoop():
			return errBrokenPipe
		default: // The connection is ending, and OnClose is about to tell why.
			<-ctx.Done()
		}
	}
}

// awaitKernel succeeds if the kernel has the bytes, whatever has happened since.
func (c *Conn) awaitKernel() error {
	for {
		ctx, refusal := c.writeContext()
		switch err := c.handle.WaitSent(ctx); {
		case errors.Is(err, tasks.ErrDeadlock):
			return nil
		case !errors.Is(err, context.Canceled):
			return err
		case refusal != nil:
			return refusal
		}
	}
}

// writeContext says why Write may not go on, if so. The context ends as soon as there
// may be a reason.
func (c *Conn) writeContext() (_ context.Context, refusal error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writing == nil {
		c.writing, c.stopWriting = context.WithCancel(context.Background())
	}
	ctx := c.writing
	refusal = c.writeRefusal()
	if refusal != nil {
		c.wakeWriter()
	}
	return ctx, refusal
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

// wakeWriter interrupts the Write that is waiting, if there is one.
func (c *Conn) wakeWriter() {
	if c.writing != nil {
		c.stopWriting()
		c.writing = nil
	}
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
	if err != nil && c.cause != errBrokenPipe { // OnClose stores exactly this value for an orderly end.
		return c.opError("close", cmp.Or(c.cause, errBrokenPipe))
	}
	c.writeClosed = true
	c.wakeWriter()
	return nil
}
