package render

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/report"
)

func shown[T any](t testing.TB, show func(io.Writer, T) error, what T) string {
	var out strings.Builder
	require.NoError(t, show(&out, what))
	return out.String()
}

func reportOf(results ...report.Result) *report.Report {
	return &report.Report{Format: report.Format, Machine: report.Machine{Kernel: "6.1", CPU: "EPYC", CPUs: 2, Go: "go1.26"}, Results: results}
}

func TestMarkdownHasAllThatTheTextHas(t *testing.T) {
	r := reportOf(comparison())
	r.Results[0].Workload.Server, r.Results[0].Warnings, r.Unfinished = "./kv -addr {addr}", []string{"Ask @all."}, "interrupted"
	assert.Equal(t, strings.ReplaceAll(`Linux 6.1, EPYC, 2 CPUs, go1.26

### echo, 256 conns x 16 KiB, 2 loops

server: './kv -addr {addr}'

medians of 2 rounds; server on CPU 0,1, load on CPU 2

|  | req/s | CPU/req | calls/req | memory |
|:--|--:|--:|--:|--:|
| A io_uring | 1.00M | 5.00 µs | 0.0125 | - |
| B epoll | 87.7k | 10.0 µs | - | 9.00 MiB |

|  | requests per second of server CPU |
|:--|--:|
| A io_uring | 200k |
| B epoll | 100k |

A/B = 2.000 (95% interval 1.900 to 2.100)

A wins.

Warning: Ask '@all.'

The run ended early: interrupted
`, "'", "`"), shown(t, Markdown, r))
}

func TestSavedReportShowsWhatItsCommandShowed(t *testing.T) {
	const machine = "Linux 6.1, EPYC, 2 CPUs, go1.26\n"
	sweep := reportOf(comparison(), withCurves())
	assert.Equal(t, machine+shown(t, Table, comparison())+shown(t, Table, withCurves())+shown(t, Overview, sweep), shown(t, Text, sweep))

	tour := asTour(sweep)
	assert.Equal(t, machine+shown(t, Tour, tour), shown(t, Text, tour))
	assert.Contains(t, shown(t, Markdown, tour), "| not run |\n")

	load := report.Result{Servers: []report.Server{report.NewServer("127.0.0.1:7000", []report.Sample{{Requests: 50, Seconds: 2}})}}
	assert.Equal(t, "50 requests in 2.00s, every byte checked\n"+shown(t, Table, load), shown(t, Text, reportOf(load)))
}

func TestMarkupStaysTextInMarkdown(t *testing.T) {
	for text, want := range map[string]string{
		"a|b":             "`a|b`",
		"`x` ``":          "`` `x` `` ``` `` ```",
		"<b>&amp;":        "`<b>&amp;`",
		"[a](b) ![c]":     "`[a](b)` `![c]`",
		"http://a.b":      "`http://a.b`",
		"(WWW.a.b) GH-1":  "`(WWW.a.b)` `GH-1`",
		"@me #1 :x: $y$":  "`@me` `#1` `:x:` `$y$`",
		"_a_ *b* ~c~ d_e": "`_a_` `*b*` `~c~` d_e",
		"a\n# b":          "`a\\n#` b",
		"    - a":         `\- a`,
		"1. a":            `1\. a`,
		"---":             `\---`,
	} {
		var p markdownPage
		p.note(text)
		assert.Equal(t, "\n"+want+"\n", p.String())
	}
	var p markdownPage
	p.table("", [][]string{{"a|b"}})
	assert.Equal(t, "\n| `a\\|b` |\n|:--|\n", p.String())
}

// hostileReport has text in every field that takes any.
func hostileReport(text string) *report.Report {
	r := withCurves()
	r.Workload.Kind, r.Workload.Server, r.Verdict = report.Kind(text), text, report.AWins
	r.Summary, r.Warnings, r.Latency.Summary = text, []string{text}, text
	r.Gate = &report.Gate{Outcome: report.Outcome(text), Summary: text}
	for i := range r.Servers {
		r.Servers[i].Name, r.Servers[i].Command, r.Servers[i].Backend, r.Latency.Curves[i].Name = text, text, text, text
	}
	byCommand := r
	byCommand.Workload = report.Workload{Kind: report.Command, Load: text}
	hostile := reportOf(r, byCommand)
	hostile.Machine, hostile.Unfinished = report.Machine{Kernel: text, Arch: text, CPU: text, Go: text}, text
	return hostile
}

const hostileText = "\x1b]0;title\a\x1b[2J\u009b\u202e\r\n# x\t| `` ` </text><script>&]]> \x00\ufffe @me [a](http://b) \\"

func asTour(r *report.Report) *report.Report {
	r.Tour = &report.Tour{Skipped: []report.Skipped{{Workload: r.Results[0].Workload, Reason: r.Unfinished}}}
	return r
}

var (
	control = regexp.MustCompile(`[^\n\P{Cc}]|\p{Cf}`)
	markup  = regexp.MustCompile("[<>&@*~$`\\[\\]]|://|www\\.")
)

// outsideCode removes the code spans of a line of Markdown.
func outsideCode(line string) (outside string) {
	runs := regexp.MustCompile("`+").FindAllStringIndex(line, -1)
	from := 0
	for open, i := 0, 1; i < len(runs); i++ {
		if i > open && runs[i][1]-runs[i][0] == runs[open][1]-runs[open][0] {
			outside, from, open = outside+line[from:runs[open][0]], runs[i][1], i+1
		}
	}
	return outside + line[from:]
}

// checkEveryOutput shows a report in every way, alone and beside another.
func checkEveryOutput(t *testing.T, r, other *report.Report) {
	c := report.Compare(report.Saved{Report: r, Name: hostileText}, report.Saved{Report: other})
	c.ApplyGate(0.05)
	markdown := shown(t, Markdown, r) + shown(t, ComparisonMarkdown, c)
	for line := range strings.Lines(markdown) {
		require.NotRegexp(t, markup, outsideCode(line))
	}
	all := markdown + shown(t, Text, r) + shown(t, Benchstat, r) + shown(t, ComparisonText, c) +
		shown(t, func(w io.Writer, c *report.Comparison) error { return c.Write(w) }, c)
	var one, two strings.Builder
	for picture, err := range map[*strings.Builder]error{&one: SVG(&one, r), &two: ComparisonSVG(&two, c)} {
		if err != nil {
			require.ErrorIs(t, err, ErrNoCurves)
			continue
		}
		drawn(t, picture.String())
		require.NotRegexp(t, `<script|="[^"<>]*(NaN|Inf)[^"<>]*"[^<]*/>`, picture.String())
		all += picture.String()
	}
	require.Empty(t, control.FindString(all))
}

func TestHostileTextIsShownAndNotObeyed(t *testing.T) {
	r := hostileReport(hostileText)
	assert.Contains(t, shown(t, Text, r), `server: \x1b]0;title\a\x1b[2J\u009b\u202e\r\n# x\t| `)
	assert.Contains(t, strings.Join(drawn(t, shown(t, SVG, r)).Texts, ""), `</text><script>&]]> \x00\ufffe`)
	checkEveryOutput(t, r, hostileReport(hostileText))
}

func FuzzTextStaysText(f *testing.F) {
	f.Add(hostileText)
	f.Add(strings.Repeat("`", 90) + "@me")
	f.Add("")
	f.Fuzz(func(t *testing.T, text string) {
		checkEveryOutput(t, hostileReport(text), hostileReport(text))
		checkEveryOutput(t, asTour(hostileReport(text)), hostileReport("other"))
	})
}

func FuzzAnyReportThatOpensCanBeShown(f *testing.F) {
	paths, _ := filepath.Glob("../report/testdata/*.json")
	require.NotEmpty(f, paths)
	for _, path := range paths {
		saved, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(saved)
	}
	const round = `{"requests":1e9,"seconds":1,"requests_per_cpu_second":1e30}`
	for _, result := range []string{
		`"servers":[{"rounds":[null]}],"verdict":"b","ratio":{"estimate":-1e308},"workload":{"conns":-1,"size_bytes":-9223372036854775808}`,
		`"servers":[{"name":"epoll","rounds":[` + strings.Repeat(round+",", 6) + `{}]},{"name":"net","rounds":[` + round + `]}]`,
		`"servers":[{"rounds":[{}]}],"gate":{},"latency":{"budget":{},"curves":null}`,
		`"servers":[{"rounds":[{}]}],"latency":{"budget":{"percentile":99,"ns":-1},"curves":[{"held":{},"points":[null]},null,` +
			`{"points":[{"rate":1.7e308,"gave_out":"?","p99_ns":{"estimate":5e-324}},{"rate":-1,"p50_ns":{"low":1.7e308,"high":-1}}]}]}`,
	} {
		for _, tour := range []string{`null`, `{"skipped":[null]}`} {
			odd := []byte(`{"format":1,"tour":` + tour + `,"results":[{` + result + `},{` + result + `}]}`)
			_, err := report.Read(bytes.NewReader(odd))
			require.NoError(f, err)
			f.Add(odd)
		}
	}
	f.Add([]byte(`{"format":1,"results":null,"tour":{},"unfinished":"interrupted"}`))
	f.Fuzz(func(t *testing.T, saved []byte) {
		if r, err := report.Read(bytes.NewReader(saved)); err == nil {
			checkEveryOutput(t, r, r)
			checkEveryOutput(t, r, reportOf(withCurves()))
		}
	})
}

func TestHugeCellDoesNotWidenTheOtherRows(t *testing.T) {
	assert.Equal(t, "  a  1\n", strings.SplitAfter(Columns([]string{"a\t1", strings.Repeat("b", 1000) + "\t2"}), "\n")[0])
}

func TestShortRunHasNoBarsAndNoWinner(t *testing.T) {
	short := comparison()
	short.TooShort, short.Ratio = true, nil
	assert.NotContains(t, shown(t, Table, short), "█")
	assert.Regexp(t, `- +- +too short\n$`, shown(t, Overview, reportOf(comparison(), short)))
}
