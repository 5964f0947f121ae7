package reactor

import (
	"fmt"
	"math"
	"os"

	"github.com/ringloop/ringloop/tasks"
)

// Write sends p after all earlier output, and never blocks. There is nothing to
// flush: output is on its way before the loop next waits.
//
// Call it only on c's loop; elsewhere use [Conn.Handle]. The caller may reuse p
// as soon as Write returns, and should: p escapes, so a local array would be
// allocated for each call.
//
// It takes all of p or none. Past [ConnConfig.MaxOutput] it aborts the connection
// and returns [ErrOutputFull]; watch Writable to stay clear of that. After Close
// or CloseWrite, or once the peer is gone, it returns [net.ErrClosed].
func (c *Conn) Write(p []byte) (int, error) {
	if err := c.own("Write").Write(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// WriteShared is Write without the copy, for sending the same bytes to many
// connections. Nobody may ever change p again, so it must not be OnData's input.
func (c *Conn) WriteShared(p []byte) error { return c.own("WriteShared").WriteShared(p) }

// SendFile sends n bytes of a regular file, from offset off, in order with other
// output. Without TLS, more than 64 KiB do not pass through this process, if the
// kernel can splice the file. What is not in the page cache is read into it off the loop, so
// a slow disk holds up this connection alone. That cannot help a file that bypasses the cache,
// as with O_DIRECT. To keep a file open the loop waits for a goroutine to start, once while
// it is queued.
//
// Call it only on c's loop. The Future gives n once those bytes have reached the
// kernel. Any failure, a file that is too short included, also aborts the connection.
//
// It uses f's own descriptor, and leaves its offset and locks alone. f may be closed
// as soon as SendFile returns. If the descriptor is still needed then, it is closed
// later, off the loop, and like any close that drops the process's fcntl locks on the
// file: a program that uses those should keep f open. Only a file that can be polled,
// as those of FUSE can, and was opened with O_NONBLOCK needs a duplicate, which always
// costs those locks.
func (c *Conn) SendFile(f *os.File, off, n int64) *tasks.Future[int64] {
	s := c.own("SendFile")
	err := checkRegion(f, off, n)
	if err != nil {
		s.Abort(err) // What is written next would follow a hole.
	} else {
		err = s.SendFile(f, off, n)
	}
	if err != nil {
		return tasks.Failed[int64](c.origin.loop, err)
	}
	promise := tasks.NewPromise[int64](c.origin.loop)
	promise.SetUncancellable()
	s.Sent(c.origin.loop).OnComplete(func(_ struct{}, err error) {
		if !promise.Fail(err) {
			promise.Succeed(n)
		}
	})
	return promise.Future()
}

func checkRegion(f *os.File, off, n int64) error {
	const largest = math.MaxInt64 >> 12 // Keeps positions in the stream from overflowing.
	if off < 0 || n < 0 || n > largest || off > math.MaxInt64-n {
		return badSetting(fmt.Errorf("SendFile of %d bytes from offset %d", n, off))
	}
	raw, err := f.SyscallConn()
	if err == nil {
		err = raw.Control(func(uintptr) {}) // Fails if f is closed, even while the loop holds it.
	}
	if err != nil {
		return fmt.Errorf("ringloop: SendFile: %w", err)
	}
	return nil
}

// Sent returns a Future for when all that has been written so far has reached the
// kernel. It fails if the connection ends first, and cannot be cancelled.
// Call it only on c's loop.
func (c *Conn) Sent() *tasks.Future[struct{}] { return c.own("Sent").Sent(c.origin.loop) }

// Writable reports whether more output is welcome. It turns false above
// [ConnConfig.HighWater] or 512 queued SendFile calls, and true again, with OnDrain,
// below LowWater and with 256 calls at most. It is false for good after Close or
// CloseWrite. Call it only on c's loop.
func (c *Conn) Writable() bool { return c.own("Writable").Writable() }

// Written returns how many bytes of output the connection has taken in all, files included,
// whether or not they have been sent. Those from a Handle or a Topic count once they reach the
// loop. Call it only on c's loop.
func (c *Conn) Written() int64 { return c.own("Written").Written() }

// Queued returns how many bytes of output have yet to reach the kernel.
// Call it only on c's loop.
func (c *Conn) Queued() int { return c.own("Queued").Queued() }

// Unacknowledged is Queued plus what the kernel has and the peer has yet to take, which can be
// megabytes. It costs a system call. Call it only on c's loop.
func (c *Conn) Unacknowledged() int { return c.own("Unacknowledged").Unacknowledged() }
