package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writing(text string, failure error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, failure)
	}
}

func content(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestFailedOutputLeavesTheOldFileAndNoOther(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	require.NoError(t, WriteFile(path, writing("the first", nil)))
	require.NoError(t, WriteFile(path, writing("old", nil)))
	assert.ErrorIs(t, WriteFile(path, writing("half", io.ErrShortWrite)), io.ErrShortWrite)
	assert.ErrorContains(t, WriteFile(dir, writing("new", nil)), "cannot write "+dir)
	assert.ErrorIs(t, WriteFile(filepath.Join(dir, "absent", "out"), writing("new", nil)), os.ErrNotExist)

	assert.Equal(t, "old", content(t, path))
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}
