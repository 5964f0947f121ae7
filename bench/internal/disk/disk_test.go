//go:build linux

package disk

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
)

func create(t testing.TB, size int64) *os.File {
	f, err := Create(t.Context(), t.TempDir(), size)
	if err != nil {
		testkit.Unavailable(t, err)
	}
	t.Cleanup(func() { assert.NoError(t, f.Close()) })
	return f
}

func newReader(t testing.TB, f *os.File, b reactor.Backend, cfg Config) *Reader {
	r, err := NewReader(f, b, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Group.Close()) })
	return r
}

func TestReaderCountsEveryReadAndNoticesDamage(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		f := create(t, 2*Block)
		r := newReader(t, f, b, Config{Loops: 2, Depth: 3, Size: 2 * Block, FileSize: 2 * Block})
		require.NoError(t, r.Run(time.Millisecond))
		reads := r.Take().Reads
		assert.GreaterOrEqual(t, reads, int64(6))
		testkit.Eventually(t, "the loops agree", func() bool { return r.Group.Stats().FileOpsDone == uint64(reads) })
		assert.Zero(t, r.Take().Reads)

		_, err := f.WriteAt(reactor.AlignedBuffer(Block), Block)
		require.NoError(t, err)
		assert.ErrorContains(t, r.Run(testkit.WaitLimit), "wrong contents at offset")
	})
}
