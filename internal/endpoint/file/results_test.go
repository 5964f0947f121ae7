package file_test

import (
	"bytes"
	"io"
	"io/fs"
	"math"
	"os"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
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

func TestResultsAreThoseOfPackageOS(t *testing.T) {
	const size = 2<<20 + 100 // More than a selector takes.
	for name, opener := range map[string]func(*testing.T) *os.File{
		"ReadWrite":   func(t *testing.T) *os.File { return create(t, noise(size), os.O_RDWR) },
		"ReadOnly":    func(t *testing.T) *os.File { return create(t, noise(size), os.O_RDONLY) },
		"WriteOnly":   func(t *testing.T) *os.File { return create(t, noise(size), os.O_WRONLY) },
		"Append":      func(t *testing.T) *os.File { return create(t, noise(size), os.O_RDWR|os.O_APPEND) },
		"NonBlocking": func(t *testing.T) *os.File { return uncached(t, create(t, noise(size), os.O_RDWR|unix.O_NONBLOCK)) },
		"Cold":        func(t *testing.T) *os.File { return uncached(t, create(t, noise(size), os.O_RDWR)) },
		"Directory":   func(t *testing.T) *os.File { return open(t, t.TempDir(), os.O_RDONLY) },
		"FullDevice":  func(t *testing.T) *os.File { return open(t, "/dev/full", os.O_RDWR) },
		"Generated":   func(t *testing.T) *os.File { return open(t, "/proc/version", os.O_RDONLY) },
		"InMemory":    inMemory,
	} {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				sameAsOS(t, r, opener(t), []int{0, 1, 5000, size}, []int64{-1, 0, 77, size - 1, size, size + 9})
			})
		})
	}
}

func uncached(t *testing.T, f *os.File) *os.File {
	require.NoError(t, f.Sync())
	require.NoError(t, unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED))
	return f
}

func inMemory(t *testing.T) *os.File {
	fd, err := unix.MemfdCreate("file", unix.MFD_CLOEXEC)
	require.NoError(t, err)
	f := os.NewFile(uintptr(fd), "memory")
	t.Cleanup(func() { assert.NoError(t, f.Close()) })
	_, err = f.Write(noise(9000))
	require.NoError(t, err)
	return f
}

func TestOffsetThatOverflowsFailsAsInPackageOS(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		sameAsOS(t, r, create(t, noise(10), os.O_RDWR), []int{2}, []int64{math.MaxInt64})
	})
}

func TestDirectTransfersEndWhereTheFileDoes(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		contents := noise(3*4096 + 100)
		f := create(t, contents, os.O_RDWR|unix.O_DIRECT)
		p := reactor.AlignedBuffer(8192)
		n, err := use(t, r, f).ReadAt(p, 8192)
		assert.Equal(t, result{4196, io.EOF}, result{n, err})
		assert.Equal(t, contents[8192:], p[:n])
		sameAsOS(t, r, f, []int{0, 4096, 1 << 20}, []int64{0, 4096, 8 << 20})
	})
}

func TestMisalignedDirectTransferNamesTheCause(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		f, p := create(t, noise(1<<16), os.O_RDWR|unix.O_DIRECT), reactor.AlignedBuffer(8192)
		if _, err := f.ReadAt(p[:100], 1); err == nil {
			testkit.Unavailable(t, os.NewSyscallError("the temporary folder takes any alignment", syscall.ENOTSUP))
		}
		ours := use(t, r, f)
		for _, transfer := range []func([]byte, int64) (int, error){ours.ReadAt, ours.WriteAt} {
			for cause, call := range map[string]func() (int, error){
				"misaligned offset 100":     func() (int, error) { return transfer(p, 100) },
				"misaligned length 100":     func() (int, error) { return transfer(p[:100], 0) },
				"misaligned buffer address": func() (int, error) { return transfer(p[1:4097], 0) },
			} {
				n, err := call()
				assert.Zero(t, n)
				assert.ErrorIs(t, err, syscall.EINVAL)
				assert.ErrorContains(t, err, f.Name()+": "+cause+": O_DIRECT needs a multiple of ")
			}
		}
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

func TestWriteThatReachesTheSizeLimitReportsWhatItWrote(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		const most = 1 << 30 // Far above the test's own log, if that is a file.
		f := create(t, nil, os.O_RDWR)
		var limit unix.Rlimit
		require.NoError(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
		require.NoError(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: most, Max: limit.Max}))
		defer func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &limit)) }()

		n, err := use(t, r, f).WriteAt(noise(8192), most-5000)
		assert.Equal(t, result{5000, &fs.PathError{Op: "write", Path: f.Name(), Err: syscall.EFBIG}}, result{n, err})
	})
}

func TestUnsuitableFilesAreRefusedByName(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		pipe, other, err := os.Pipe()
		require.NoError(t, err)
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		require.NoError(t, err)
		socket, closed := os.NewFile(uintptr(fd), "s"), create(t, nil, os.O_RDWR)
		defer pipe.Close()
		defer other.Close()
		defer socket.Close()
		require.NoError(t, closed.Close())

		for _, c := range []struct {
			f    *os.File
			is   error
			says string
		}{
			{pipe, syscall.ESPIPE, "a pipe has no offsets"},
			{socket, syscall.ESPIPE, "a socket has no offsets"},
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
