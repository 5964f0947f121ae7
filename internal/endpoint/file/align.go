package file

import (
	"fmt"
	"reflect"

	"github.com/ringloop/ringloop/internal/selector"
)

// page is enough alignment for the memory of any direct transfer.
const page = 4096

// Aligned returns size zero bytes that begin on a page. Any goroutine may call it.
func Aligned(size int) []byte {
	p := make([]byte, size)
	if size == 0 || address(p)%page == 0 { // As it mostly is for a whole number of pages.
		return p
	}
	p = make([]byte, size+page-1)
	skip := -address(p) % page
	return p[skip:][:size:size]
}

func address(p []byte) uint64 { return uint64(reflect.ValueOf(&p[0]).Pointer()) }

// misalignment explains the EINVAL of a direct transfer, if alignment does.
func misalignment(op *selector.FileOp) error {
	for _, part := range []struct {
		name  string
		value uint64
		align int
	}{
		{fmt.Sprint("offset ", op.Offset), uint64(op.Offset), op.File.OffsetAlign},
		{fmt.Sprint("length ", len(op.Bytes)), uint64(len(op.Bytes)), op.File.OffsetAlign},
		{"buffer address", address(op.Bytes), op.File.MemoryAlign},
	} {
		if part.value%uint64(part.align) != 0 {
			return fmt.Errorf("misaligned %s: O_DIRECT needs a multiple of %d: %w", part.name, part.align, op.Errno)
		}
	}
	return op.Errno
}
