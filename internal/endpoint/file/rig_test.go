package file_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

func noise(n int) []byte {
	p := reactor.AlignedBuffer(n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return p
}

// create makes a file with the contents, and opens it with the flags until the test ends.
func create(t testing.TB, contents []byte, flags int) *os.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, contents, 0o600))
	return open(t, path, flags)
}

func open(t testing.TB, path string, flags int) *os.File {
	t.Helper()
	f, err := os.OpenFile(path, flags, 0)
	if err != nil {
		testkit.Unavailable(t, err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func contentsOf(t *testing.T, f *os.File) []byte {
	t.Helper()
	p, err := os.ReadFile(f.Name())
	require.NoError(t, err)
	return p
}

type result struct {
	n   int
	err error
}

// blocking gives a File on a real loop the methods of an os.File.
type blocking struct {
	*reactor.File
	t    *testing.T
	loop *reactor.Loop
}

func use(t *testing.T, r *conntest.Rig, f *os.File) blocking {
	t.Helper()
	file, err := r.Next().File(f)
	require.NoError(t, err)
	t.Cleanup(func() { testkit.Receive(t, r.Shutdown(0, 0).Done()) }) // Windows cannot remove a file that is held.
	return blocking{file, t, r.Next()}
}

// await returns the refusal or the result of an operation, and checks how that comes.
func (b blocking) await(start func(done func(int, error)) error) (int, error) {
	b.t.Helper()
	results := make(chan result, 1)
	looptest.Run(b.t, b.loop, func() {
		calls, returned := 0, false
		if err := start(func(n int, err error) {
			calls++
			assert.True(b.t, calls == 1 && returned && b.loop.InLoop(), "done must run once, later, on the loop")
			results <- result{n, err}
		}); err != nil {
			calls++
			results <- result{0, err}
		}
		returned = true
	})
	got := testkit.Receive(b.t, results)
	return got.n, got.err
}

func (b blocking) ReadAt(p []byte, off int64) (int, error) {
	return b.await(func(done func(int, error)) error { return b.File.ReadAt(p, off, done) })
}

func (b blocking) WriteAt(p []byte, off int64) (int, error) {
	return b.await(func(done func(int, error)) error { return b.File.WriteAt(p, off, done) })
}

func (b blocking) Sync() error {
	_, err := b.await(func(done func(int, error)) error { return b.File.Sync(func(err error) { done(0, err) }) })
	return err
}

func (b blocking) close() {
	b.t.Helper()
	var released *tasks.Future[struct{}]
	looptest.Run(b.t, b.loop, func() { released = b.Close() })
	looptest.Value(b.t, released)
}
