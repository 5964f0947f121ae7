package disk

import (
	"context"
	"io"
	"os"
	"sync"
)

// reader is a held file for any goroutine.
type reader struct {
	ctx  context.Context
	mu   sync.RWMutex // Keeps the file held under a read.
	file int
}

// NewReader holds f, as [Hold] does, until ctx ends.
func NewReader(ctx context.Context, f *os.File) (io.ReaderAt, error) {
	file, release, err := Hold(f)
	if err != nil {
		return nil, err
	}
	r := &reader{ctx: ctx, file: file}
	context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		release()
	})
	return r, nil
}

func (r *reader) ReadAt(p []byte, offset int64) (total int, err error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.ctx.Err() != nil {
		return 0, os.ErrClosed
	}
	for total < len(p) && err == nil {
		var n int
		n, err = ReadAt(r.file, p[total:], offset+int64(total))
		if n == 0 && err == nil {
			err = io.EOF
		}
		total += n
	}
	return total, err
}
