package guide_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The programs in this folder are built and tested, so the guide's code is too.
func TestGuideQuotesItsProgramsExactly(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(text)
	}
	paths, err := filepath.Glob("*/*.go")
	require.NoError(t, err)
	var programs strings.Builder
	for _, path := range paths {
		programs.WriteString(read(path))
	}
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("../guide.md"), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		assert.True(t, strings.Contains(programs.String(), block[1]), "no program has:\n%s", block[1])
	}
}
