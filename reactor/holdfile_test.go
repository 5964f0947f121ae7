package reactor_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
)

func TestHeldFileIsReadableUntilItsContextEnds(t *testing.T) {
	testkit.CheckLeaks(t)
	f, err := os.Create(filepath.Join(t.TempDir(), "file"))
	require.NoError(t, err)
	_, err = f.WriteString("0123456789")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	held, err := reactor.HoldFile(ctx, f)
	require.NoError(t, err)

	p := make([]byte, 4)
	_, err = held.ReadAt(p, 1)
	require.NoError(t, err)
	assert.Equal(t, "1234", string(p))
	_, err = held.ReadAt(p, -1)
	assert.Error(t, err)
	offset, err := f.Seek(0, io.SeekCurrent)
	require.NoError(t, err)
	assert.EqualValues(t, 10, offset)

	require.NoError(t, f.Close())
	n, err := held.ReadAt(p, 7)
	assert.Equal(t, io.EOF, err)
	assert.Equal(t, "789", string(p[:n]))

	cancel()
	_, err = held.ReadAt(p, 0)
	assert.ErrorIs(t, err, os.ErrClosed)
	_, err = reactor.HoldFile(t.Context(), f)
	assert.ErrorIs(t, err, os.ErrClosed)
	_, err = reactor.HoldFile(t.Context(), nil)
	assert.ErrorIs(t, err, os.ErrInvalid)
}
