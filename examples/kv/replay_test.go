package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func replayText(log string) (dataset, position, error) {
	return replay(strings.NewReader(log), int64(len(log)))
}

// Users keep their logs, so testdata/sample.aof must stay as it is.
func TestSampleLogIsWhatKVWritesAndReads(t *testing.T) {
	sample, err := os.ReadFile("testdata/sample.aof")
	require.NoError(t, err)
	l := newLogged(t)
	l.now = 1_800_000_000_000
	l.client("SET greeting hello\nSET session abc EX 60\nINCR visits\nEXPIRE visits 3600\nINCR visits\nSET a 1\nDEL a b\nSET empty ''\n")
	l.commitAll()
	assert.Equal(t, string(sample), string(l.disk.contents))

	data, end, err := replayText(string(sample))
	require.NoError(t, err)
	assert.Len(t, sample, int(end))
	assert.Equal(t, dataset{
		"greeting": {[]byte("hello"), never}, "empty": {[]byte{}, never},
		"session": {[]byte("abc"), 1_800_000_060_000}, "visits": {[]byte("2"), 1_800_003_600_000},
	}, data)
}

// units are records, and a transaction of Redis's. Each adds one key.
var units = []string{
	array("SET", "a", binary),
	array("SET", "b", "a longer value", "PXAT", "1800000000000"),
	array("MULTI") + array("DEL", "c") + array("incr", "c") + array("EXEC"),
	array("SET", "d", ""),
}

func TestLogThatIsTornAnywhereKeepsItsWholeRecords(t *testing.T) {
	whole := ""
	for i, unit := range units {
		for n := range len(unit) {
			for _, zeros := range []int{0, 5000} {
				data, end, err := replayText(whole + unit[:n] + strings.Repeat("\x00", zeros))
				require.NoError(t, err, "%q", unit[:n])
				require.Len(t, whole, int(end))
				require.Len(t, data, i)
			}
		}
		whole += unit
	}
}

// There is no checksum, so a changed key or value passes. But no change may pass for a tear.
func TestDamagedByteNeverDropsTheRecordsAfterIt(t *testing.T) {
	log := strings.Join(units, "")
	for at := range len(log) - len(units[len(units)-1]) {
		for _, b := range "0123456789\x00\r\n*$-x" {
			damaged := log[:at] + string(b) + log[at+1:]
			if _, end, err := replayText(damaged); err == nil {
				require.Len(t, log, int(end), "%q", damaged)
			}
		}
	}
}

func TestDamageIsNamedWithItsOffset(t *testing.T) {
	for bad, cause := range map[string]string{
		"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$9999\r\nv\r\n": "past the end of the file",
		"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$2\r\nv\r\n":    "expected CRLF",
		"*4\r\n$3\r\nSET\r\n$1\r\nk\r\n$1\r\nv\r\n":    "expected '$'",
		"\x00\x00\x00":                         "expected '*'",
		"SET k v\r\n":                          "expected '*'",
		"*0\r\n":                               "empty",
		array("LPUSH", "k", "v"):               `"LPUSH"`,
		array("SELECT", "1"):                   `"SELECT"`,
		array("EXEC"):                          `"EXEC"`,
		array("SET", "k", "v", "EX", "1"):      `"SET"`,
		array("SET", "k", "v", "PXAT", "soon"): "not a number",
		array("INCR", "a"):                     "not an integer",
	} {
		_, _, err := replayText(units[0] + bad + units[1])
		assert.ErrorContains(t, err, fmt.Sprintf("offset %d: ", len(units[0])), "%q", bad)
		assert.ErrorContains(t, err, cause)
	}
	_, _, err := replayText("REDIS0010")
	assert.ErrorContains(t, err, "RDB")
}

func TestRecordOfTheLargestRequestIsReplayed(t *testing.T) {
	value := strings.Repeat("x", maxRequest-len(array("SET", "k", "", "EX", "1"))-len("6777216"))
	request := array("SET", "k", value, "EX", "1")
	require.Len(t, request, maxRequest)
	l := newLogged(t)
	l.client(request)
	l.commit()
	data, _, err := replayText(string(l.disk.contents))
	require.NoError(t, err)
	assert.Len(t, data["k"].value, len(value))
}

func TestEndThatNoRecordStartsWithIsNotATear(t *testing.T) {
	for _, end := range []string{"* buy milk", "*\r", "*3\rX", "*2\r\n$3\r\nDEL\r\n$1\rXk\rX"} {
		_, _, err := replayText(units[0] + end)
		assert.ErrorContains(t, err, fmt.Sprintf("offset %d: ", len(units[0])), "%q", end)
	}
}
