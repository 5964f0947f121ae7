package snippets_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
)

func readBlock(loop *reactor.Loop, path string, block int64, done func(int, error)) error {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECT, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	file, err := loop.File(f)
	if err != nil {
		return err
	}
	defer file.Close()
	p := reactor.AlignedBuffer(4096)
	return file.ReadAt(p, block*4096, done)
}

func TestDirectRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	require.NoError(t, os.WriteFile(path, make([]byte, 8192), 0o600))
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		result, loop := make(chan error, 1), group.Next()
		require.NoError(t, loop.Execute(func() {
			if err := readBlock(loop, path, 1, func(_ int, err error) { result <- err }); err != nil {
				result <- err
			}
		}))
		require.NoError(t, testkit.Receive(t, result))
	})
}
