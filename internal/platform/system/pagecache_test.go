//go:build linux && (amd64 || arm64)

package system

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
)

func TestCachedFollowsThePageCache(t *testing.T) {
	const size = 8 << 20
	f, err := os.Create(filepath.Join(t.TempDir(), "file"))
	require.NoError(t, err)
	defer func() { _ = f.Close() }()
	_, err = f.Write(make([]byte, size))
	require.NoError(t, errors.Join(err, f.Sync()))
	s, fd := new(System), int(f.Fd())
	if inMemory(fd) {
		testkit.Unavailable(t, errors.New("TMPDIR is not on a disk"))
	}

	for name, cached := range map[string]func(int, int64, int) bool{
		"Cached":     s.Cached,
		"resident":   resident,
		"ReadCached": func(_ int, offset int64, n int) bool { return s.ReadCached(f, make([]byte, n), offset) },
	} {
		assert.True(t, cached(fd, 1, size-1), name)
		testkit.Eventually(t, name+" misses the second half", func() bool {
			require.NoError(t, unix.Fadvise(fd, size/2, 0, unix.FADV_DONTNEED))
			return !cached(fd, 1, size-1)
		})
		assert.True(t, cached(fd, 1, size/4), name)

		loaded := make(chan struct{})
		s.Preload(fd, 0, 2*size, func() { close(loaded) })
		testkit.Receive(t, loaded)
		assert.True(t, cached(fd, 1, size-1), name)
	}
}

func TestFilesWithNoDiskCountAsCached(t *testing.T) {
	memory, err := unix.MemfdCreate("sparse", unix.MFD_CLOEXEC)
	require.NoError(t, err)
	require.NoError(t, unix.Ftruncate(memory, 100))
	proc, err := os.Open("/proc/self/cmdline")
	require.NoError(t, err)
	for _, f := range []*os.File{os.NewFile(uintptr(memory), "sparse"), proc} {
		assert.True(t, new(System).Cached(int(f.Fd()), 0, 5), f.Name())
		assert.True(t, new(System).ReadCached(f, make([]byte, 5), 0), f.Name())
		require.NoError(t, f.Close())
	}
}
