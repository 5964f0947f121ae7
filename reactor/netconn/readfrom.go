package netconn

import (
	"io"
	"math"
	"os"
	"reflect"
	"sync"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/reactor"
)

const (
	// copySize is the most that one Write of ReadFrom takes. No more of a file than that costs
	// less to copy than to hand to the loop.
	copySize = 64 << 10
	// maxRegion keeps a sparse file from overflowing the positions in a connection's output.
	maxRegion = 1 << 40
)

var spareCopyBuffers = sync.Pool{New: func() any { return new([copySize]byte) }}

// ReadFrom implements [io.ReaderFrom]. If r is a regular [*os.File], or an [*io.LimitedReader] of
// one, more than 64 KiB of it are sent as by [reactor.Conn.SendFile], unless the loop does TLS.
// The file's offset and the limit advance by the count, and a file that shrinks or grows
// meanwhile is sent up to its new end. Another Conn is passed on as by its WriteTo, and anything
// else is copied with Write.
func (c *Conn) ReadFrom(r io.Reader) (int64, error) {
	n, err := c.readFrom(r)
	if err != nil {
		err = c.opError("readfrom", err)
	}
	return n, err
}

func (c *Conn) readFrom(r io.Reader) (int64, error) {
	if source, ok := r.(*Conn); ok {
		return source.writeTo(c)
	}
	n, err := c.sendIfFile(r)
	if err == nil {
		buf := spareCopyBuffers.Get().(*[copySize]byte)
		defer spareCopyBuffers.Put(buf)
		var copied int64
		copied, err = io.CopyBuffer(struct{ io.Writer }{c}, r, buf[:])
		n += copied
	}
	return n, err
}

// sendIfFile sends what r has now, if that is worthwhile. It leaves the rest to the copy: what a
// file gains, what its size does not tell of, as in /proc, and finding out why it cannot be read.
func (c *Conn) sendIfFile(r io.Reader) (int64, error) {
	limited, ok := r.(*io.LimitedReader)
	if !ok {
		limited = &io.LimitedReader{R: r, N: math.MaxInt64}
	}
	f := fileOf(limited.R)
	if f == nil || c.secure || limited.N <= copySize {
		return 0, nil
	}
	offset, size := unreadPart(f)
	if size <= copySize || executor.OnIOLoop() {
		return 0, nil
	}
	n, err := c.sendRegion(&transfer{file: f, offset: offset, size: min(size, limited.N, maxRegion)})
	limited.N -= n
	if _, seekErr := f.Seek(offset+n, io.SeekStart); err == nil {
		err = seekErr
	}
	return n, err
}

// fileOf returns the file that r is, or nil. io.Copy hands a file over inside a private struct of
// package os. Any other type that embeds a file may have a Read of its own.
func fileOf(r io.Reader) *os.File {
	if v := reflect.ValueOf(r); v.Kind() == reflect.Struct && v.Type().PkgPath() == "os" {
		if field := v.FieldByName("File"); field.IsValid() {
			r, _ = reflect.TypeAssert[io.Reader](field)
		}
	}
	f, _ := r.(*os.File)
	return f
}

// unreadPart returns a size of zero unless f is a regular file that can be read.
func unreadPart(f *os.File) (offset, size int64) {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() <= copySize {
		return 0, 0
	}
	offset, err = f.Seek(0, io.SeekCurrent)
	if err == nil { // An error on the loop would end the connection.
		_, err = f.ReadAt(make([]byte, 1), offset)
	}
	if err != nil {
		return 0, 0
	}
	return offset, info.Size() - offset
}

// sendRegion returns how much of t the kernel has taken. No more of it is sent afterwards.
func (c *Conn) sendRegion(t *transfer) (int64, error) {
	c.writer.Lock()
	defer c.writer.Unlock()
	ctx, refusal := c.writeContext()
	t.ended = make(chan error, 1)
	if refusal != nil || c.handle.Do(t.start) != nil {
		return 0, refusal
	}
	for refusal == nil {
		select {
		case err := <-t.ended:
			return t.stop(), err
		case <-ctx.Done():
			ctx, refusal = c.writeContext()
		}
	}
	if n := t.stop(); n < t.size {
		return n, refusal
	}
	return t.size, nil
}

// transfer is a region of a file that the loop sends for as long as ReadFrom waits.
type transfer struct {
	file         *os.File
	offset, size int64
	ended        chan error

	mu      sync.Mutex // The loop holds it while it uses the file.
	sent    int64
	stopped bool
}

func (t *transfer) start(inner *reactor.Conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped || !hook.OfferFile(inner, t.file, t.offset, t.size, t.gate) {
		t.ended <- nil
		return
	}
	inner.Sent().OnComplete(func(_ struct{}, err error) { t.ended <- err })
}

func (t *transfer) gate(send func() (int, error)) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped {
		return 0, nil
	}
	n, err := send()
	if err == nil {
		t.sent += int64(n)
	}
	return n, err
}

func (t *transfer) stop() (sent int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = true
	return t.sent
}
