package report

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func fixture(t *testing.T, name string) string {
	saved, err := os.ReadFile("testdata/format1-" + name + ".json")
	require.NoError(t, err)
	return strings.ReplaceAll(string(saved), "\r", "") // git may add them on Windows.
}

func saveAs(t *testing.T, text string) (path string) {
	path = filepath.Join(t.TempDir(), "saved.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func reprinted(t *testing.T, text string) string {
	saved, err := Open(saveAs(t, text))
	require.NoError(t, err)
	var again strings.Builder
	require.NoError(t, saved.Write(&again))
	return again.String()
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(byteOrderMark + text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

// The fixtures are the output of real runs. They must never be edited: a field
// that is renamed or dropped would then vanish from users' saved reports too.
func TestSavedReportsOfFormat1OpenWhole(t *testing.T) {
	for _, name := range []string{"released", "single", "sweep", "command", "load", "latency"} {
		saved := fixture(t, name)
		r, err := Read(strings.NewReader(saved))
		require.NoError(t, err)
		var again strings.Builder
		require.NoError(t, r.Write(&again))
		assert.JSONEq(t, saved, again.String(), name)
		assert.Equal(t, saved, reprinted(t, saved), name)
	}
}

// withServer returns a report whose one server has these fields.
func withServer(fields string) string {
	return `{"format":1,"results":[{"servers":[{` + fields + "}]}]}\n"
}

func TestReprintKeepsEveryDigitAndUnknownField(t *testing.T) {
	saved := withServer(`"later":[9007199254740993,null],"rounds":[{"requests":1.10000000000000000001,"p50_ns":0}]`)
	assert.Equal(t, saved, reprinted(t, saved))
}

func TestReprintEscapesWhatATerminalObeys(t *testing.T) {
	saved := withServer(`"rounds":[{}],"name":"µ` + "\u009b2J\x7f\u202e\U000e0001" + `"`)
	assert.Contains(t, reprinted(t, saved), `"µ\u009b2J\u007f\u202e\udb40\udc01"`)
	assert.JSONEq(t, saved, reprinted(t, saved))
}

func TestByteOrderMarkMakesNoDifference(t *testing.T) {
	saved := strings.Replace(fixture(t, "load"), "AMD", "µ 😀", 1)
	windows := strings.ReplaceAll(saved, "\n", "\r\n")
	for _, text := range []string{byteOrderMark + windows, inUTF16(binary.LittleEndian, windows), inUTF16(binary.BigEndian, windows)} {
		assert.Equal(t, saved, reprinted(t, text))
	}
}

func TestFileThatIsNoReportIsNamedWithTheCause(t *testing.T) {
	saved := fixture(t, "load")
	for _, c := range [][2]string{
		{"", "is empty"},
		{byteOrderMark + "\r\n", "is empty"},
		{inUTF16(binary.LittleEndian, ""), "is empty"},
		{inUTF16(binary.BigEndian, saved)[:301], "cut short"},
		{saved + saved, "more than one report: a second starts on line 48"},
		{byteOrderMark + saved + byteOrderMark + saved, "more than one report"},
		{inUTF16(binary.LittleEndian, saved) + inUTF16(binary.LittleEndian, saved), "more than one report"},
		{saved + "exit status 1\n", `other text follows the report, on line 48: "exit status 1"`},
		{"[" + saved + "," + saved + "]", "a JSON list"},
		{"\x1b[2JLinux 6.1\n" + saved, `not a ringbench report: it starts with "\x1b[2JLinux 6.1"`},
		{"null", "not a ringbench report"},
		{`{"name":"left-pad"}`, "not a ringbench report"},
		{`{"level":"INFO"}` + "\n" + `{"level":"INFO"}`, "not a ringbench report"},
		{`{"format":"png","results":[]}`, "not a ringbench report"},
		{`{"format":1}`, "not a ringbench report"},
		{"{\n\"format\": 1,,", "invalid JSON on line 2"},
		{`{"a":` + strings.Repeat("[", 20000), "exceeded max depth"},
		{`{"format":2,"results":{},"machine":7}`, "has format 2, and this program reads format 1"},
		{`{"format":1,"comparisons":[]}`, "a comparison of two reports"},
		{`{"format":1,"results":null}`, "no results"},
		{`{"format":1,"results":[null]}`, "results[0] has 0 servers"},
		{`{"format":1,"started":"today","results":[]}`, `damaged: parsing time "today"`},
		{withServer(``), "results[0].servers[0] has no rounds"},
		{withServer(strings.Repeat("},{", maxServers)), "has 65 servers"},
		{withServer(`"rounds":[` + strings.Repeat("{},", maxRounds) + `{}]`), "more than 1000 rounds"},
		{withServer(`"rounds":[` + strings.Repeat("0,", maxEntries) + `0]`), "entries in its lists"},
		{withServer(`"rounds":[{"seconds":"1"}]`), "line 1: results.servers.rounds.seconds cannot be a JSON string"},
		{withServer(`"rounds":[{"seconds":1e999}]`), "cannot be a JSON number 1e999"},
		{withServer(`"rounds":[{"p99_ns":1e300}]`), "impossible figure: p99_ns is 1e+300"},
		{withServer(`"rounds":[{}],"median":{"requests":-1}`), "impossible figure: requests is -1"},
	} {
		path := saveAs(t, c[0])
		_, err := Open(path)
		assert.ErrorContains(t, err, path+": ")
		assert.ErrorContains(t, err, c[1])
	}
}

func TestReportCutAnywhereIsCalledCut(t *testing.T) {
	saved := []byte(strings.TrimSpace(fixture(t, "load")))
	for length := 1; length < len(saved); length++ {
		_, err := Read(bytes.NewReader(saved[:length]))
		require.ErrorContains(t, err, "cut short", length)
	}
}

func TestDirectoryAndHugeFileAreRefusedUnread(t *testing.T) {
	dir := t.TempDir()
	_, err := Open(dir)
	assert.EqualError(t, err, dir+": a directory, not a report")

	_, err = Open(filepath.Join(dir, "absent"))
	assert.ErrorIs(t, err, os.ErrNotExist)

	huge := saveAs(t, "")
	require.NoError(t, os.Truncate(huge, maxFileSize+1))
	_, err = Open(huge)
	assert.EqualError(t, err, huge+": too large for a report: more than 256 MiB")
}

func TestEntriesAreCountedInListsAlone(t *testing.T) {
	assert.Equal(t, 5, countEntries([]byte(`{"a":"[,\",]\\","b":[1,{"c":2,"d":[3,4]},"{"]}`)))
}
