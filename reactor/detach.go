package reactor

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/tasks"
)

// Detach takes the connection off its loop, for code that is written for package net. From
// now on it is as after Close, except that the peer notices nothing: what is queued is sent,
// OnClose gets [ErrDetached], and then the Future gives a [net.Conn], which the caller must
// close. That reads the unused input first, and has the same addresses and socket options.
// It also has CloseWrite, and SyscallConn, whose Read fails until that input has been read.
//
// The Future cannot be cancelled. If it has failed on return, the connection goes on as before:
// it has TLS ([errors.ErrUnsupported]), it is ending ([net.ErrClosed]), or descriptors have
// run out. A later failure is the end of the connection, and OnClose gets the same cause.
func (c *Conn) Detach() *tasks.Future[net.Conn] {
	promise := tasks.NewPromise[net.Conn](c.origin.loop)
	promise.SetUncancellable()
	done := func(socket selector.NetConn, unused []byte, err error) {
		if err != nil {
			promise.Fail(fmt.Errorf("ringloop: detach: %w", err))
			return
		}
		promise.Succeed(&detachedConn{NetConn: socket, local: c.LocalAddr(), remote: c.RemoteAddr(), proxied: c.proxied, unused: unused})
	}
	c.CatchUp() // The stream goes on, so a message that was dropped would be a gap.
	if err := c.own("Detach").Detach(done); err != nil {
		done(nil, nil, err)
	}
	return promise.Future()
}

// detachedConn is a socket, and what the loop knew of it that the socket does not.
type detachedConn struct {
	selector.NetConn
	local, remote net.Addr
	proxied       bool

	mu     sync.Mutex
	unused []byte
}

func (c *detachedConn) LocalAddr() net.Addr  { return c.local }
func (c *detachedConn) RemoteAddr() net.Addr { return c.remote }

func (c *detachedConn) Read(p []byte) (int, error) {
	if unused := c.take(len(p)); len(unused) > 0 {
		return copy(p, unused), nil
	}
	return c.NetConn.Read(p)
}

// ReadFrom keeps the socket's sendfile and splice within the reach of io.Copy.
func (c *detachedConn) ReadFrom(r io.Reader) (int64, error) { return io.Copy(c.NetConn, r) }

func (c *detachedConn) Close() error {
	c.takeAll()
	return c.NetConn.Close()
}

func (c *detachedConn) SyscallConn() (syscall.RawConn, error) {
	raw, err := c.NetConn.SyscallConn()
	return detachedRawConn{raw, c}, err
}

// detachedRawConn keeps raw reads from overtaking the unused input. It also hides the
// method by which package os would splice from the socket.
type detachedRawConn struct {
	syscall.RawConn
	c *detachedConn
}

func (r detachedRawConn) Read(f func(fd uintptr) (done bool)) error {
	r.c.mu.Lock()
	ahead := len(r.c.unused)
	r.c.mu.Unlock()
	if ahead > 0 {
		return fmt.Errorf("ringloop: raw read of a detached connection with %d bytes for Read to return first: %w", ahead, errors.ErrUnsupported)
	}
	return r.RawConn.Read(f)
}

// take removes up to limit bytes of the unused input.
func (c *detachedConn) take(limit int) (taken []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if limit >= len(c.unused) {
		taken, c.unused = c.unused, nil
	} else {
		taken, c.unused = c.unused[:limit], c.unused[limit:]
	}
	return taken
}

func (c *detachedConn) takeAll() []byte { return c.take(math.MaxInt) }
