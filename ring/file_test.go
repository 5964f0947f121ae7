//go:build linux && (amd64 || arm64)

package ring

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/testkit"
)

func TestCloseLosesOnlyTheFileOperationsThatTheKernelHas(t *testing.T) {
	if err := Probe(); err != nil {
		testkit.Unavailable(t, err)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	sys, err := system.New()
	require.NoError(t, err)
	defer func() { assert.NoError(t, sys.Release()) }()
	s, err := open(Options{SubmissionQueue: 1}, sys.WakeFD())
	require.NoError(t, err)
	f, err := os.Create(filepath.Join(t.TempDir(), "file"))
	require.NoError(t, err)
	defer f.Close()

	read := func() *selector.FileOp {
		op := &selector.FileOp{File: &selector.File{FD: int(f.Fd()), Storage: true}, Bytes: make([]byte, 1)}
		require.True(t, s.OfferFile(op))
		return op
	}
	submitted := read()
	_, err = s.Select(0)
	require.NoError(t, err)
	queued, overflowing := read(), read()
	require.NoError(t, s.Close())

	assert.ElementsMatch(t, []*selector.FileOp{submitted, queued, overflowing, nil}, []*selector.FileOp{s.NextFile(), s.NextFile(), s.NextFile(), s.NextFile()})
	assert.Equal(t, []bool{true, false, false}, []bool{submitted.Lost, queued.Lost, overflowing.Lost})
	assert.Equal(t, []unix.Errno{unix.EAGAIN, unix.EAGAIN}, []unix.Errno{queued.Errno, overflowing.Errno})
}
