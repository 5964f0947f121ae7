package stream

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// Regions have watermarks and a bound of their own, since even the smallest may
// keep a file open (C8, C10).
const (
	filesLowWater  = 256
	filesHighWater = 512
	maxFiles       = 1024
)

// SendFile queues n bytes of f. Use Sent to learn how it went.
func (c *Conn) SendFile(f *os.File, offset, n int64) error {
	switch {
	case c.refusesWrites():
		return c.writeRefusal()
	case n == 0:
		return nil
	case len(c.queuedFiles()) == maxFiles:
		err := fmt.Errorf("%w: more than %d files", ErrOutputFull, maxFiles)
		c.Abort(err)
		return err
	}
	file, err := c.site.sources.open(c.site.system, f, offset, n)
	if err != nil {
		err = fmt.Errorf("ringloop: SendFile: %w", err)
		c.Abort(err)
		return err
	}
	c.queueFile(file)
	return nil
}

// Gate stands between a region and the socket. It returns what send does, or zero in its place.
type Gate = func(send func() (int, error)) (int, error)

// OfferFile is SendFile for a caller that counts the bytes at the gate. So the region may end
// early, with the file or when the gate returns zero. It reports whether it took the region,
// and a refusal harms nothing.
func (c *Conn) OfferFile(f *os.File, offset, n int64, gate Gate) bool {
	if c.refusesWrites() || len(c.queuedFiles()) == maxFiles || !c.stage().transparent() {
		return false
	}
	file, err := c.site.sources.open(c.site.system, f, offset, n)
	if err != nil {
		return false
	}
	file.gate = gate
	c.queueFile(file)
	return true
}

func (c *Conn) queueFile(file *region) {
	x := c.ensureExtras()
	file.at, x.files = c.written, append(x.files, file)
	c.noteQueued(file.left)
}

func (c *Conn) queuedFiles() []*region {
	if c.extras == nil {
		return nil
	}
	return c.extras.files
}

func (c *Conn) nextFile() *region {
	if files := c.queuedFiles(); len(files) > 0 {
		return files[0]
	}
	return nil
}

// sendsFile reports whether a file may need to poll for room.
func (c *Conn) sendsFile() bool {
	return c.nextFile() != nil && c.output != outputFailed && !c.awaitsDisk()
}

// transmitFile sends up to maxSend. io_uring has no sendfile, so both back ends call
// it directly and poll when the socket is full.
func (c *Conn) transmitFile(file *region) {
	if !c.fileReady(file, maxSend) {
		return
	}
	c.keepNonblocking()
	n, err := file.send(c.site.system, c.entry.FD())
	switch {
	case errors.Is(err, syscall.EAGAIN):
		c.entry.Poll(selector.Writable)
	case err != nil:
		c.socketFailed(err)
	case n == 0 && file.gate != nil: // The rest passes for sent, so that later positions hold.
		c.dropFile()
		c.noteSent(int(file.left))
		c.needFlush()
	case n == 0:
		c.Abort(file.tooShort())
	default:
		c.advanceFile(file, n)
		c.site.bytesWritten += uint64(n)
		c.noteSent(n)
		c.needFlush()
	}
}

// readFile takes the next bytes of a file into p, for TLS to seal. It returns none while
// they are on their way from the disk.
func (c *Conn) readFile(file *region, p []byte) []byte {
	if !c.fileReady(file, int64(len(p))) {
		return nil
	}
	n, err := file.read(c.site.system, p)
	if err == nil && n == 0 {
		err = file.tooShort()
	}
	if err != nil {
		c.Abort(err)
		return nil
	}
	c.advanceFile(file, n)
	return p[:n]
}

func (r *region) tooShort() error {
	return fmt.Errorf("ringloop: file is %d bytes shorter than SendFile was told: %w", r.left, io.ErrUnexpectedEOF)
}

func (c *Conn) advanceFile(file *region, n int) {
	file.at += int64(n)
	file.offset += int64(n)
	file.left -= int64(n)
	if file.left == 0 {
		c.dropFile()
	}
}

func (c *Conn) dropFile() {
	x := c.extras
	c.site.preloads.leaveLine(x.files[0])
	c.site.sources.close(x.files[0])
	x.files[0], x.files = nil, x.files[1:]
}
