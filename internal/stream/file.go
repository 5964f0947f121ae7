package stream

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// maxFiles bounds the regions that a connection has queued, each with a descriptor.
const maxFiles = 1024

// region is the unsent part of a SendFile.
type region struct {
	fd           int
	at           int64 // Its position in the output stream.
	offset, left int64
}

// SendFile queues n bytes of a file, and owns fd whatever it returns. Use Sent to
// learn how it went.
func (c *Conn) SendFile(fd int, offset, n int64) (err error) {
	switch {
	case c.is(writeClosed):
		err = c.refusal()
	case len(c.extended().files) == maxFiles:
		err = fmt.Errorf("%w: more than %d files", ErrOutputFull, maxFiles)
		c.Abort(err)
	case n > 0:
		c.files = append(c.files, &region{fd: fd, at: c.written, offset: offset, left: n})
		c.enqueued(n)
		return nil
	}
	_ = syscall.Close(fd)
	return err
}

func (c *Conn) nextFile() *region {
	if c.extras == nil || len(c.files) == 0 {
		return nil
	}
	return c.files[0]
}

// transmitFile sends one share. io_uring has no sendfile, so both back ends call
// it directly and poll when the socket is full.
func (c *Conn) transmitFile(file *region) {
	n, err := c.shared.table.System.SendFile(c.entry.FD(), file.fd, file.offset, int(min(file.left, share)))
	if errors.Is(err, syscall.EAGAIN) {
		c.entry.Poll(selector.Writable)
	} else if c.advanceFile(file, n, err) {
		c.shared.bytesWritten += uint64(n)
		c.progressed(n)
		c.touch()
	}
}

// readFile takes the next bytes of a file into p, for TLS to seal.
func (c *Conn) readFile(file *region, p []byte) []byte {
	n, err := syscall.Pread(file.fd, p[:min(file.left, int64(len(p)))], file.offset)
	if !c.advanceFile(file, n, os.NewSyscallError("pread", err)) {
		return nil
	}
	return p[:n]
}

func (c *Conn) advanceFile(file *region, n int, err error) (ok bool) {
	if err == nil && n == 0 {
		err = fmt.Errorf("ringloop: file is %d bytes shorter than SendFile was told: %w", file.left, io.ErrUnexpectedEOF)
	}
	if err != nil {
		c.Abort(err)
		return false
	}
	file.at += int64(n)
	file.offset += int64(n)
	if file.left -= int64(n); file.left == 0 {
		c.dropFile()
	}
	return true
}

func (c *Conn) dropFile() {
	_ = syscall.Close(c.files[0].fd)
	c.files[0], c.files = nil, c.files[1:]
}
