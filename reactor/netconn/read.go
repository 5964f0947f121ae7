package netconn

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// readAhead is how much input waits for Read before the loop stops delivering it.
const readAhead = 128 << 10

var spareInput = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Read waits for input, and copies some to p, which it does not keep. What was
// received is returned ahead of [io.EOF] or of the error that ended the connection.
func (c *Conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	n, err := c.read(p)
	c.mu.Unlock()
	if err != nil && err != io.EOF {
		err = c.opError("read", err)
	}
	return n, err
}

func (c *Conn) read(p []byte) (int, error) {
	if len(p) == 0 && !c.closed {
		return 0, nil
	}
	if err := c.awaitInput(); err != nil {
		return 0, err
	}
	n := copy(p, c.input.Bytes())
	c.discardInput(n)
	return n, nil
}

// awaitInput returns nil once there is input to take. The caller holds the lock.
func (c *Conn) awaitInput() error {
	for {
		switch {
		case c.closed:
			return net.ErrClosed
		case c.readDeadline.passed:
			return os.ErrDeadlineExceeded
		case c.input != nil && !c.inputLent:
			return nil
		case c.input == nil && c.inputEnd != nil:
			return c.inputEnd
		case c.onLoop():
			return tasks.ErrDeadlock
		}
		c.readable.Wait()
	}
}

func (c *Conn) discardInput(n int) {
	c.input.Next(n)
	left := c.input.Len()
	if left == 0 {
		c.dropInput()
	}
	if left <= readAhead/2 {
		c.requestResume()
	}
}

// requestResume asks the loop to end its pause, if there is one.
func (c *Conn) requestResume() {
	if resume := c.resume; resume != nil {
		c.resume = nil
		_ = c.handle.Do(func(*reactor.Conn) { resume() }) // If it has ended, OnClose tells why.
	}
}

// pause uses a hold, since PauseRead belongs to the caller of Wrap or Unwrap. Loop only.
func (c *Conn) pause() {
	if c.resume == nil {
		c.resume = c.inner.HoldRead()
	}
}

// endPause is for when Read no longer sets the pace. Loop only.
func (c *Conn) endPause() {
	if c.resume != nil {
		c.resume()
		c.resume = nil
	}
}

// takesInput reports whether a Read could ever return what arrives now.
func (c *Conn) takesInput() bool { return !c.closed && c.inputEnd == nil }

// putInput keeps as much of in as there is room for.
func (c *Conn) putInput(in []byte) (used int) {
	used = min(len(in), readAhead-c.inputBuffer().Len())
	c.input.Write(in[:used])
	if used < len(in) {
		c.pause()
	}
	return used
}

func (c *Conn) waitingInput() []byte {
	if c.input == nil {
		return nil
	}
	return c.input.Bytes()
}

func (c *Conn) inputBuffer() *bytes.Buffer {
	if c.input == nil {
		c.input = spareInput.Get().(*bytes.Buffer)
	}
	return c.input
}

func (c *Conn) dropInput() {
	recycle(c.input)
	c.input = nil
}

func recycle(input *bytes.Buffer) {
	if input != nil && input.Cap() <= 4*readAhead { // What a broken connection left can be more.
		input.Reset()
		spareInput.Put(input)
	}
}
