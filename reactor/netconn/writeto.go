package netconn

import (
	"bytes"
	"cmp"
	"errors"
	"io"
)

var errInvalidWrite = errors.New("invalid write result")

// WriteTo implements [io.WriterTo]. It is Read and w.Write until the stream ends, except that
// w is lent all the input that is waiting, where it lies, while the loop gathers more.
func (c *Conn) WriteTo(w io.Writer) (int64, error) {
	n, err := c.writeTo(w)
	if err != nil {
		err = c.opError("writeto", err)
	}
	return n, err
}

func (c *Conn) writeTo(w io.Writer) (total int64, err error) {
	for {
		input, err := c.takeInput()
		if err == io.EOF {
			return total, nil
		} else if err != nil {
			return total, c.opError("read", err)
		}
		size := input.Len()
		n, err := w.Write(input.Bytes())
		recycle(input)
		if n < 0 || n > size {
			n, err = 0, cmp.Or(err, errInvalidWrite)
		}
		total += int64(n)
		if err != nil || n < size {
			return total, cmp.Or(err, io.ErrShortWrite)
		}
	}
}

// takeInput is Read for all the input that is waiting, which the caller must recycle.
func (c *Conn) takeInput() (*bytes.Buffer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.awaitInput(); err != nil {
		return nil, err
	}
	input := c.input
	c.input = nil
	c.requestResume()
	return input, nil
}
