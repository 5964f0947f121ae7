package file_test

import (
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/reactor"
)

func TestDirectReadEndsWithinALargeSector(t *testing.T) {
	const sector, size = 4096, 4096 + 512
	s := simulate(t)
	f, err := s.File(create(t, noise(size), os.O_RDONLY|syscall.O_DIRECT))
	require.NoError(t, err)
	s.Kernel.OnDisk(func(op *selector.FileOp) syscall.Errno { // As a file system that checks alignment first.
		op.File.OffsetAlign = sector
		if op.Offset%sector != 0 {
			return syscall.EINVAL
		}
		return 0
	})
	var got []result
	require.NoError(t, f.ReadAt(reactor.AlignedBuffer(2*sector), 0, func(n int, err error) { got = append(got, result{n, err}) }))
	s.Until(func() bool { return len(got) > 0 })
	assert.Equal(t, []result{{size, io.EOF}}, got)
}
