package file_test

import (
	"bytes"
	"math"
	"os"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// sameAsOS makes each call on f and on a File for it, and compares all that comes of them.
func sameAsOS(t *testing.T, r *conntest.Rig, f *os.File, sizes []int, offsets []int64) {
	t.Helper()
	ours := use(t, r, f)
	for _, size := range sizes {
		for _, off := range offsets {
			got, want := reactor.AlignedBuffer(size), reactor.AlignedBuffer(size)
			n, err := ours.ReadAt(got, off)
			wantN, wantErr := f.ReadAt(want, off)
			require.Equal(t, result{wantN, wantErr}, result{n, err}, "read of %d at %d", size, off)
			require.True(t, bytes.Equal(want[:n], got[:n]), "read of %d at %d", size, off)
		}
	}
	for _, size := range sizes {
		for _, off := range offsets {
			p, back := noise(size), reactor.AlignedBuffer(size)
			n, err := ours.WriteAt(p, off)
			if read, _ := f.ReadAt(back[:n], off); read == n {
				require.True(t, bytes.Equal(p[:n], back[:n]), "write of %d at %d", size, off)
			}
			wantN, wantErr := f.WriteAt(p, off)
			require.Equal(t, result{wantN, wantErr}, result{n, err}, "write of %d at %d", size, off)
		}
	}
	require.Equal(t, f.Sync(), ours.Sync())
}

const large = 2<<20 + 100 // More than a selector takes.

func TestResultsAreThoseOfPackageOS(t *testing.T) {
	eachSameAsOS(t, map[string]func(*testing.T) *os.File{
		"ReadWrite": func(t *testing.T) *os.File { return create(t, noise(large), os.O_RDWR) },
		"ReadOnly":  func(t *testing.T) *os.File { return create(t, noise(large), os.O_RDONLY) },
		"WriteOnly": func(t *testing.T) *os.File { return create(t, noise(large), os.O_WRONLY) },
		"Append":    func(t *testing.T) *os.File { return create(t, noise(large), os.O_RDWR|os.O_APPEND) },
		"Directory": func(t *testing.T) *os.File { return open(t, t.TempDir(), os.O_RDONLY) },
	})
}

func eachSameAsOS(t *testing.T, openers map[string]func(*testing.T) *os.File) {
	for name, opener := range openers {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				sameAsOS(t, r, opener(t), []int{0, 1, 5000, large}, []int64{-1, 0, 77, large - 1, large, large + 9})
			})
		})
	}
}

func TestOffsetThatOverflowsFailsAsInPackageOS(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		sameAsOS(t, r, create(t, noise(10), os.O_RDWR), []int{2}, []int64{math.MaxInt64})
	})
}

func TestAlignedBufferHasExactlyItsSize(t *testing.T) {
	for _, size := range []int{1, 31, 512, 4095, 4096, 3 * 4096, 40_000, 1 << 20} {
		for range 20 {
			p := reactor.AlignedBuffer(size)
			require.Equal(t, []int{size, size}, []int{len(p), cap(p)})
			require.Zero(t, uintptr(unsafe.Pointer(&p[0]))%4096)
		}
	}
	assert.Empty(t, reactor.AlignedBuffer(0))
}

func TestUnsuitableFilesAreRefusedByName(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		pipe, other, err := os.Pipe()
		require.NoError(t, err)
		closed := create(t, nil, os.O_RDWR)
		defer pipe.Close()
		defer other.Close()
		require.NoError(t, closed.Close())

		for _, c := range []struct {
			f    *os.File
			is   error
			says string
		}{
			{pipe, syscall.ESPIPE, "a pipe has no offsets"},
			{closed, os.ErrClosed, closed.Name() + ": file already closed"},
			{nil, reactor.ErrConfig, "needs a file"},
		} {
			_, err := r.Next().File(c.f)
			assert.ErrorIs(t, err, c.is)
			assert.ErrorContains(t, err, c.says)
		}
	})
}

func TestNilCallbackIsRefused(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		f := use(t, r, create(t, nil, os.O_RDWR)).File
		looptest.Run(t, r, func() {
			for _, err := range []error{f.ReadAt(nil, 0, nil), f.WriteAt(nil, 0, nil), f.Sync(nil), f.SyncData(nil)} {
				assert.ErrorIs(t, err, reactor.ErrConfig)
			}
		})
	})
}
