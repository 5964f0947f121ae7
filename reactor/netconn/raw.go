package netconn

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/platform/standin"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// SyscallConn implements [syscall.Conn]. Any goroutine may use the result.
//
// Its Control is for socket options. It calls the function on the connection's loop, as
// [reactor.Conn.Control] does, and waits for that. The function must not block, read, write,
// or keep or close the descriptor. Control fails once the connection has ended, and with
// [tasks.ErrDeadlock] on any other I/O loop.
//
// The loop reads ahead, queues output and may encrypt, so Read and Write cannot lend the
// connection's socket. They call the function on the caller's goroutine with a Unix socket
// that stands in for it, and that carries the same bytes as [Conn.Read] and [Conn.Write].
// If a deadline keeps back some of what Write's function wrote, the connection is aborted.
// On Windows, Read and Write fail with [errors.ErrUnsupported].
func (c *Conn) SyscallConn() (syscall.RawConn, error) { return rawConn{c}, nil }

// An empty queue must take all that a stand-in holds, without waiting.
const _ = uint(maxPiece - standin.MaxWrite)

// rawConn adapts a Conn to [syscall.RawConn].
type rawConn struct{ c *Conn }

func (r rawConn) Control(f func(fd uintptr)) error { return r.wrap("raw-control", r.c.control(f)) }

func (r rawConn) Read(f func(fd uintptr) bool) error { return r.wrap("raw-read", r.c.rawRead(f)) }

func (r rawConn) Write(f func(fd uintptr) bool) error { return r.wrap("raw-write", r.c.rawWrite(f)) }

func (r rawConn) wrap(op string, err error) error {
	if err != nil {
		return r.c.opError(op, err)
	}
	return nil
}

func (c *Conn) control(f func(fd uintptr)) error {
	err := c.whyEnded()
	call := func(inner *reactor.Conn) error {
		return inner.Control(func(fd uintptr) error { f(fd); return nil })
	}
	switch {
	case err != nil:
	case c.onLoop():
		err = call(c.inner)
	case executor.OnIOLoop(): // Two loops could wait for each other.
		err = tasks.ErrDeadlock
	default:
		err = c.callOnLoop(call)
	}
	if errors.Is(err, net.ErrClosed) {
		return cmp.Or(c.whyEnded(), errBrokenPipe)
	}
	return err
}

func (c *Conn) whyEnded() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	return c.cause
}

// callOnLoop waits for fn. A panic in it goes to the caller, as it would in package net.
func (c *Conn) callOnLoop(fn func(*reactor.Conn) error) (err error) {
	panicked := make(chan any, 1)
	refusal := c.handle.Do(func(inner *reactor.Conn) {
		defer func() { panicked <- recover() }()
		err = fn(inner)
	})
	if refusal != nil {
		return refusal
	}
	if v := <-panicked; v != nil {
		panic(v)
	}
	return err
}

// rawRead calls f at once, and then whenever it has something new to see.
func (c *Conn) rawRead(f func(fd uintptr) bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for due, seen := true, c.inputEvents; ; due = due || seen != c.inputEvents {
		switch broken := c.input == nil && c.inputEnd != nil && c.inputEnd != io.EOF; {
		case c.closed:
			return net.ErrClosed
		case c.readDeadline.passed:
			return os.ErrDeadlineExceeded
		case broken || !due && c.inputEnd != nil:
			return c.inputEnd
		case due && !c.inputLent:
			seen = c.inputEvents
			taken, done, err := c.lendInput(f)
			if done || err != nil {
				return err
			}
			due = taken > 0
		case c.onLoop():
			return tasks.ErrDeadlock
		default:
			c.readable.Wait()
		}
	}
}

// lendInput shows f a copy of the input, and then drops as much as f has read.
func (c *Conn) lendInput(f func(fd uintptr) bool) (taken int, done bool, err error) {
	s, err := standin.New()
	if err != nil {
		return 0, false, err
	}
	defer s.Close()
	if err := s.Show(c.waitingInput(), c.inputEnd == io.EOF); err != nil {
		return 0, false, err
	}

	c.inputLent = true
	c.mu.Unlock()
	defer func() { // Deferred, since f may panic.
		taken = s.Taken()
		c.mu.Lock()
		if taken > 0 && !c.closed {
			c.discardInput(taken)
		}
		c.inputLent = false
		c.readable.Broadcast()
	}()
	return 0, f(s.Lent()), nil
}

// rawWrite calls f whenever the kernel has all earlier output.
func (c *Conn) rawWrite(f func(fd uintptr) bool) error {
	if executor.OnIOLoop() {
		return tasks.ErrDeadlock
	}
	c.writer.Lock()
	defer c.writer.Unlock()
	s, err := standin.New()
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.LimitWrites(); err != nil {
		return err
	}
	// f may refuse once, to wait for room. There is room, so twice would be for ever.
	for fruitless := 0; fruitless < 2; {
		if err := c.awaitKernel(); err != nil {
			return err
		}
		if _, refusal := c.writeContext(); refusal != nil {
			return refusal
		}
		done := f(s.Lent())
		switch n, err := s.Forward(c.sendInPieces); {
		case err != nil: // f counts the bytes as sent, so a stream that went on would have a hole.
			_ = c.handle.Do(func(inner *reactor.Conn) { inner.Abort(err) })
			return err
		case done:
			return c.awaitKernel()
		case n > 0:
			fruitless = 0
		default:
			fruitless++
		}
	}
	return io.ErrNoProgress
}
