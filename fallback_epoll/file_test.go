//go:build linux && (amd64 || arm64)

package epoll_test

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	epoll "github.com/ringloop/ringloop/fallback_epoll"
	"github.com/ringloop/ringloop/internal/selector"
)

func TestBadReadLeavesLaterCachedReadsOnTheLoop(t *testing.T) {
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	require.NoError(t, err)
	defer func() { assert.NoError(t, unix.Close(wake)) }()
	s, err := epoll.New(epoll.Options{}, wake)
	require.NoError(t, err)
	defer func() { assert.NoError(t, s.Close()) }()
	f, err := os.Create(filepath.Join(t.TempDir(), "file"))
	require.NoError(t, err)
	defer f.Close()
	_, err = f.WriteString("cached")
	require.NoError(t, err)

	file := &selector.File{FD: int(f.Fd()), Storage: true}
	takes := func(offset int64) bool {
		return s.OfferFile(&selector.FileOp{File: file, Bytes: make([]byte, 2), Offset: offset})
	}
	before := takes(0) // It depends on the file system.
	require.False(t, takes(math.MaxInt64))
	assert.Equal(t, before, takes(0))
}
