//go:build linux

// Package disk is the file workload: random direct reads of a temporary file, whose
// contents are checked.
package disk

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/reactor"
)

const (
	// Block is what the size and offset of every read are multiples of.
	Block = 4096

	word  = 8
	chunk = 1 << 20
)

// Create returns a file of size bytes in dir, open for direct reads. It has no name, so
// it goes away with its last descriptor however the process ends.
func Create(ctx context.Context, dir string, size int64) (_ *os.File, err error) {
	if err := checkFolder(dir, size); err != nil {
		return nil, err
	}
	f, err := os.CreateTemp(dir, "ringbench-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = f.Close()
		}
	}()
	if err := os.Remove(f.Name()); err != nil {
		return nil, err
	}
	if _, err := unix.FcntlInt(f.Fd(), unix.F_SETFL, unix.O_DIRECT); err != nil {
		return nil, fmt.Errorf("the file system of %s refuses O_DIRECT: %w", dir, err)
	}
	p := reactor.AlignedBuffer(chunk)
	for off := int64(0); off < size && err == nil; off += chunk {
		p = p[:min(chunk, size-off)]
		for i := 0; i < len(p); i += word {
			binary.LittleEndian.PutUint64(p[i:], wordAt(off+int64(i)))
		}
		_, err = f.WriteAt(p, off)
		err = errors.Join(err, context.Cause(ctx))
	}
	if err != nil {
		return nil, err
	}
	return f, f.Sync()
}

func checkFolder(dir string, size int64) error {
	var fs unix.Statfs_t
	switch err := unix.Statfs(dir, &fs); {
	case err != nil:
		return &os.PathError{Op: "statfs", Path: dir, Err: err}
	case fs.Type == unix.TMPFS_MAGIC || fs.Type == unix.RAMFS_MAGIC:
		return fmt.Errorf("%s is in memory (tmpfs), where no read reaches a disk", dir)
	case fs.Blocks > 0 && fs.Bavail*uint64(fs.Bsize) < uint64(size):
		return fmt.Errorf("%s has no room for a file of %d MiB", dir, size>>20)
	}
	return nil
}

// wordAt returns the file's word at off. No two are the same, and none is zero.
func wordAt(off int64) uint64 { return uint64(off+1) * 0x9E3779B97F4A7C15 }

// checker compares what was read with what Create wrote.
type checker struct{ reads int }

// check looks at the first and last word, and in one read of 64 at every byte. Doing that
// always would add the cache misses of the whole buffer to what is measured.
func (c *checker) check(p []byte, off int64) error {
	step := len(p) - word
	if c.reads%64 == 0 {
		step = word
	}
	c.reads++
	for i := 0; i < len(p); i += step {
		if binary.LittleEndian.Uint64(p[i:]) != wordAt(off+int64(i)) {
			return fmt.Errorf("wrong contents at offset %d of the file", off+int64(i))
		}
	}
	return nil
}
