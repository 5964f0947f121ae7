package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/report"
)

// folder is where a test keeps reports and runs ringbench, with no shell, on any system.
type folder struct {
	t     *testing.T
	dir   string
	stdin string
}

// newFolder holds released.json, and slower.json, in which epoll has lost half on another kernel.
func newFolder(t *testing.T) folder {
	t.Parallel()
	f := folder{t: t, dir: t.TempDir()}
	saved, err := report.Open("../internal/report/testdata/format1-released.json")
	require.NoError(t, err)
	var released, slower strings.Builder
	require.NoError(t, saved.Write(&released))
	saved.Machine.Kernel = "6.1"
	for i := range saved.Results[0].Servers[1].Rounds {
		saved.Results[0].Servers[1].Rounds[i].RequestsPerCPUSecond /= 2
	}
	require.NoError(t, saved.Report.Write(&slower))
	f.write("released.json", released.String())
	f.write("slower.json", slower.String())
	return f
}

func (f folder) write(name, text string) {
	require.NoError(f.t, os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600))
}

func (f folder) read(name string) string {
	text, err := os.ReadFile(filepath.Join(f.dir, name))
	require.NoError(f.t, err)
	return string(text)
}

func (f folder) command(line string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(f.t, err)
	cmd := exec.CommandContext(f.t.Context(), self, strings.Fields(line)...)
	cmd.Dir, cmd.Env = f.dir, append(os.Environ(), role+"=ringbench", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// run returns standard output, or standard error if the exit code that it requires is not 0.
func (f folder) run(code int, line string) string {
	f.t.Helper()
	var stdout, stderr strings.Builder
	cmd := f.command(line)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(f.stdin), &stdout, &stderr
	_ = cmd.Run() // The exit code says more.
	require.Equal(f.t, code, cmd.ProcessState.ExitCode(), "%s: %s%s", line, &stdout, &stderr)
	if code != 0 {
		return stderr.String()
	}
	return stdout.String()
}

func TestReportShowsTheReleasedFormatAsItsRunDid(t *testing.T) {
	f := newFolder(t)
	text := f.run(0, "report released.json")
	assert.Regexp(t, `(?s)^Linux 7.3.0.*A io_uring +55.5k +6.92 µs.*A/B = 1.059 \(95% interval 0.989 to 1.256\)\nNo difference.*Warning: Other programs`, text)
	assert.Equal(t, f.read("released.json"), f.run(0, "report released.json -json"))
	assert.Contains(t, f.run(0, "report -benchstat -- released.json"), "/backend=io_uring 14532 ")
	assert.Empty(t, f.run(0, "report -markdown released.json -o out.md"))
	assert.Contains(t, f.read("out.md"), "| A io_uring | 55.5k |")
	f.stdin = f.read("released.json")
	assert.Equal(t, text, f.run(0, "report -"))
}

func TestReportDrawsTheCurvesOfTwoPrograms(t *testing.T) {
	f := newFolder(t)
	saved, err := os.ReadFile("../internal/report/testdata/format1-latency.json")
	require.NoError(t, err)
	f.stdin = string(saved)
	assert.Regexp(t, `(?s)^<svg .*>B rb -flood holds 20.0k req/s.*>budget 2 ms<.*>too few requests<.*</svg>\n$`, f.run(0, "report -svg -"))
	assert.Contains(t, f.run(0, "report -"), "Failed: B has regressed") // Showing a gate is not applying it.
}

func TestReportComparesTwoFiles(t *testing.T) {
	f := newFolder(t)
	assert.Regexp(t, `(?s)^A: released.json.*machines differ.*6\.1.*on io_uring +1\.000 .* neither\n.*on epoll +2\.000 .* A epoll\n.*drift`,
		f.run(0, "report released.json slower.json"))

	var c report.Comparison
	require.NoError(t, json.Unmarshal([]byte(f.run(0, "report released.json -json slower.json")), &c))
	assert.Equal(t, "slower.json", c.B.File)
	assert.Equal(t, report.AWins, c.Pairs[1].Verdict)
}

func TestReportFailsARegressionOnlyWhenAsked(t *testing.T) {
	f := newFolder(t)
	assert.Contains(t, f.run(3, "report -max-regression 5% -o out released.json slower.json"), "epoll: Failed: B has regressed")
	assert.Contains(t, f.read("out"), "Failed: B has regressed")
	f.run(0, "report -max-regression 5% slower.json released.json")
	assert.Contains(t, f.run(0, "report -max-regression 50% released.json"), "Passed")

	f.write("other.json", strings.Replace(f.read("released.json"), `"conns": 256`, `"conns": 8`, 1))
	assert.Regexp(t, "(?s)only in A.*256 conns.*only in B.*8 conns.*Nothing was compared", f.run(0, "report released.json other.json"))
	assert.Contains(t, f.run(4, "report -max-regression 5% released.json other.json"), "only A measured")
	f.write("cut.json", strings.Replace(f.read("released.json"), `{`, `{"unfinished": "interrupted",`, 1))
	assert.Contains(t, f.run(4, "report -max-regression 50% cut.json"), "did not finish")
}

func TestReportNamesNoWinnerOfARunThatWasTooShort(t *testing.T) {
	f := newFolder(t)
	f.write("short.json", regexp.MustCompile(`"seconds": [\d.]+`).ReplaceAllString(f.read("released.json"), `"seconds": 0.0001`))
	text := f.run(0, "report short.json")
	assert.Contains(t, text, "too short to name a winner")
	assert.NotContains(t, text, "A/B")
	f.run(4, "report -max-regression 50% short.json")
	assert.Equal(t, f.read("short.json"), f.run(0, "report -json short.json"))
}

func TestUnclearGateIsToldWhereTheOutputHasNoPlaceForIt(t *testing.T) {
	out, err := newFolder(t).command("report -benchstat -max-regression 5% released.json").CombinedOutput()
	require.NoError(t, err)
	assert.Contains(t, string(out), "Passed, but unclear")
}

func TestReportThatFailsNamesTheCauseAndDestroysNothing(t *testing.T) {
	f := newFolder(t)
	released := f.read("released.json")
	f.write("cut.json", released[:900])
	f.write("out", "precious")
	for line, want := range map[string]string{
		"-o out released.json cut.json": "cut.json: the file is cut short",
		"-o out -svg released.json":     "released.json: no latency curves",
		"-o out -":                      "standard input: the file is empty",
		"-svg new.svg released.json":    "put -o before it",
	} {
		assert.Contains(t, f.run(1, "report "+line), want)
	}
	for line, want := range map[string]string{
		"":                                     "takes FILE [FILE], and was given 0",
		"a b c":                                "was given 3",
		"- -":                                  "only one of the two",
		"released.json -jsno":                  "not defined: -jsno",
		"-json -svg released.json":             "-json and -svg cannot be combined",
		"-benchstat released.json slower.json": "takes one report",
		"-o ./released.json released.json":     "would overwrite",
	} {
		assert.Contains(t, f.run(2, "report "+line), want)
	}
	assert.Equal(t, "precious", f.read("out"))
	assert.Equal(t, released, f.read("released.json"))
}
