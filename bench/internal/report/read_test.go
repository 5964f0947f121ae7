package report

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The fixtures are the output of real runs. They must never be edited: a field
// that is renamed or dropped would then vanish from users' saved reports too.
func TestSavedReportsOfFormat1OpenWhole(t *testing.T) {
	for _, name := range []string{"single", "sweep", "command", "load"} {
		saved, err := os.ReadFile("testdata/format1-" + name + ".json")
		require.NoError(t, err)
		r, err := Read(bytes.NewReader(saved))
		require.NoError(t, err)
		var again strings.Builder
		require.NoError(t, r.Write(&again))
		assert.JSONEq(t, string(saved), again.String(), name)
	}
}

func TestReadRefusesWhatItCannotUnderstand(t *testing.T) {
	for text, want := range map[string]string{
		`Linux 6.1`:                                 "not a ringbench report",
		`{"format":2}`:                              "has format 2",
		`{"format":1,"results":[]}`:                 "no results",
		`{"format":1,"results":[{}]}`:               "without rounds",
		`{"format":1,"results":[{"servers":[{}]}]}`: "without rounds",
	} {
		_, err := Read(strings.NewReader(text))
		assert.ErrorContains(t, err, want, text)
	}
}
