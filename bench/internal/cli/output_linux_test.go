package cli

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOutputKeepsLinksPermissionsAndPipes(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("target", nil, 0o600))
	require.NoError(t, os.Symlink("target", "link"))
	require.NoError(t, WriteFile("link", writing("new", nil)))
	assert.Equal(t, "new", content(t, "target"))
	info, err := os.Stat("target")
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.ErrorContains(t, CheckOutput("link", "other", "target"), "would overwrite")

	require.NoError(t, syscall.Mkfifo("pipe", 0o600))
	written := make(chan error)
	go func() { written <- WriteFile("pipe", writing("piped", nil)) }()
	assert.Equal(t, "piped", content(t, "pipe"))
	require.NoError(t, <-written)
	info, err = os.Stat("pipe")
	require.NoError(t, err)
	assert.Equal(t, os.ModeNamedPipe, info.Mode().Type())
}
