package file_test

import (
	"io"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
)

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

func TestResultsOfUnusualFilesAreThoseOfPackageOS(t *testing.T) {
	eachSameAsOS(t, map[string]func(*testing.T) *os.File{
		"NonBlocking": func(t *testing.T) *os.File { return uncached(t, create(t, noise(large), os.O_RDWR|unix.O_NONBLOCK)) },
		"Cold":        func(t *testing.T) *os.File { return uncached(t, create(t, noise(large), os.O_RDWR)) },
		"FullDevice":  func(t *testing.T) *os.File { return open(t, "/dev/full", os.O_RDWR) },
		"Generated":   func(t *testing.T) *os.File { return open(t, "/proc/version", os.O_RDONLY) },
		"InMemory":    inMemory,
	})
}

func TestSocketIsRefusedByName(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		require.NoError(t, err)
		socket := os.NewFile(uintptr(fd), "s")
		defer socket.Close()
		_, err = r.Next().File(socket)
		assert.ErrorIs(t, err, syscall.ESPIPE)
		assert.ErrorContains(t, err, "a socket has no offsets")
	})
}
