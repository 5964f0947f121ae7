package testkit

import (
	"bytes"
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachSkipNamesExactlyOneTest(t *testing.T) {
	root := os.DirFS("../..")
	var source []byte
	for _, name := range FilesIn(t, root, ".", ".go") {
		text, err := fs.ReadFile(root, name)
		require.NoError(t, err)
		source = append(source, text...)
	}
	for _, names := range notForPortable {
		for _, name := range names {
			tests, scenarios := bytes.Count(source, []byte("\nfunc "+name+"(")), bytes.Count(source, []byte(`"`+name+`": func(`))
			assert.Equal(t, 1, tests+scenarios, name)
		}
	}
}
