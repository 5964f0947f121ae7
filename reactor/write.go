package reactor

import (
	"fmt"
	"math"
	"os"

	"github.com/ringloop/ringloop/internal/system"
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
// or CloseWrite it returns [net.ErrClosed].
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
// output. Without TLS they never pass through this process. The loop reads the
// file itself, so a cold disk holds it up.
//
// Call it only on c's loop. It does not move f's offset, and f may be closed as
// soon as it returns. The Future gives n once those bytes have reached the kernel.
// Any failure, a file that is too short included, also aborts the connection.
func (c *Conn) SendFile(f *os.File, off, n int64) *tasks.Future[int64] {
	s := c.own("SendFile")
	fd, err := duplicateRegion(f, off, n)
	if err != nil {
		s.Abort(err) // What is written next would follow a hole.
	} else {
		err = s.SendFile(fd, off, n)
	}
	if err != nil {
		return tasks.Failed[int64](c.loop, err)
	}
	promise := tasks.NewPromise[int64](c.loop)
	promise.SetUncancellable()
	s.Sent(c.loop).OnComplete(func(_ struct{}, err error) {
		if !promise.Fail(err) {
			promise.Succeed(n)
		}
	})
	return promise.Future()
}

func duplicateRegion(f *os.File, off, n int64) (fd int, err error) {
	const largest = math.MaxInt64 >> 12 // Keeps positions in the stream from overflowing.
	if off < 0 || n < 0 || n > largest || off > math.MaxInt64-n {
		return 0, badSetting(fmt.Errorf("SendFile of %d bytes from offset %d", n, off))
	}
	raw, err := f.SyscallConn()
	if err == nil {
		fd, err = system.Duplicate(raw)
	}
	if err != nil {
		return 0, fmt.Errorf("ringloop: SendFile: %w", err)
	}
	return fd, nil
}

// Sent returns a Future for when all that has been written so far has reached the
// kernel. It fails if the connection ends first, and cannot be cancelled.
// Call it only on c's loop.
func (c *Conn) Sent() *tasks.Future[struct{}] { return c.own("Sent").Sent(c.loop) }

// Writable reports whether more output is welcome. It turns false above
// [ConnConfig.HighWater], and true again, with OnDrain, below LowWater. It is
// false for good after Close or CloseWrite. Call it only on c's loop.
func (c *Conn) Writable() bool { return c.own("Writable").Writable() }

// Queued returns how many bytes of output have yet to reach the kernel.
// Call it only on c's loop.
func (c *Conn) Queued() int { return c.own("Queued").Queued() }
