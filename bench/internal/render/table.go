// Package render shows results: as text, as Markdown, as a picture and for benchstat.
package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/stats"
)

// figure is a unit for benchstat and, if it has a heading, a column of the table.
type figure struct {
	heading, unit string
	of            func(report.Sample) float64
	format        func(float64) string
}

var figures = []figure{
	{"req/s", "req/s", func(s report.Sample) float64 { return s.RequestsPerSecond }, Amount},
	{"CPU/req", "cpu-ns/op", func(s report.Sample) float64 { return s.CPUPerRequest }, nanoseconds},
	{"p50", "p50-ns", func(s report.Sample) float64 { return s.P50 }, nanoseconds},
	{"p99", "p99-ns", func(s report.Sample) float64 { return s.P99 }, nanoseconds},
	{"p99.9", "p99.9-ns", func(s report.Sample) float64 { return s.P999 }, nanoseconds},
	{"calls/req", "selector-calls/op", func(s report.Sample) float64 { return s.SelectorCallsPerRequest }, digits},
	{"", "tasks/s", report.TasksPerSecond, Amount},
	{"memory", "resident-B", func(s report.Sample) float64 { return s.Memory }, byteCount},
}

// Table prints a result's medians, then bars, the verdict, latency at fixed rates and any warnings.
func Table(w io.Writer, r report.Result) error {
	return writeText(w, func(p page) { result(p, r) })
}

// Warnings prints a result's warnings.
func Warnings(w io.Writer, r report.Result) error {
	return writeText(w, func(p page) { warnings(p, r.Warnings) })
}

// Overview prints a line for each comparison of a sweep.
func Overview(w io.Writer, r *report.Report) error {
	return writeText(w, func(p page) { overview(p, r.Results, workloadName) })
}

func result(p page, r report.Result) {
	p.heading(r.Workload.String())
	setting(p, r)
	medians(p, r)
	if !r.TooShort {
		bars(p, r, "requests per second of server CPU", report.Efficiency)
		bars(p, r, "tasks per second", report.TasksPerSecond)
	}
	findings(p, r)
}

// setting says what ran, how often and where.
func setting(p page, r report.Result) {
	commands(p, r)
	if n := len(r.Servers[0].Rounds); n > 1 {
		line := fmt.Sprintf("medians of %d rounds", n)
		if len(r.ServerCPUs) > 0 {
			line += "; server on CPU " + cpuList(r.ServerCPUs)
		}
		if len(r.LoadCPUs) > 0 {
			line += ", load on CPU " + cpuList(r.LoadCPUs)
		}
		p.note(line)
	}
}

func commands(p page, r report.Result) {
	if r.Workload.Server != "" {
		p.command("server", r.Workload.Server)
	}
	for i, s := range r.Servers {
		if s.Command != "" {
			p.command(side(i), s.Command)
		}
	}
}

func cpuList(cpus []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(cpus), "[]"), " ", ",")
}

func side(i int) string { return string(rune('A' + i%26)) }

// label names the result's server or curve i, with its side if the result sets two against each other.
func label(r report.Result, i int, name string) string {
	judged := r.Ratio != nil || r.TooShort || r.Gate != nil || r.Latency != nil
	if len(r.Servers) == 2 && (judged || r.Servers[0].Command != "" || r.Servers[0].Name == r.Servers[1].Name) {
		return side(i) + " " + name
	}
	return name
}

func medians(p page, r report.Result) {
	rows := [][]string{{""}}
	for i, s := range r.Servers {
		rows = append(rows, []string{label(r, i, s.Name)})
	}
	for _, f := range figures {
		if f.heading == "" || !measured(r, f.of) {
			continue
		}
		rows[0] = append(rows[0], f.heading)
		for i, s := range r.Servers {
			cell := missing
			if v := f.of(s.Median); v > 0 {
				cell = f.format(v)
			}
			rows[i+1] = append(rows[i+1], cell)
		}
	}
	p.table("", rows)
}

// missing stands in a cell that has no figure.
const missing = "-"

func measured(r report.Result, of func(report.Sample) float64) bool {
	return slices.ContainsFunc(r.Servers, func(s report.Server) bool { return of(s.Median) > 0 })
}

func bars(p page, r report.Result, caption string, of func(report.Sample) float64) {
	if !measured(r, of) {
		return
	}
	var labels []string
	var values []float64
	for i, s := range r.Servers {
		labels, values = append(labels, label(r, i, s.Name)), append(values, of(s.Median))
	}
	p.bars(caption, labels, values)
}

// findings gives all that follows a result's medians.
func findings(p page, r report.Result) {
	if r.Ratio != nil {
		p.paragraph(fmt.Sprintf("A/B = %.3f (95%% interval %s)", r.Ratio.Estimate, span(*r.Ratio)), r.Summary)
	}
	if r.Latency != nil {
		latency(p, r)
	}
	if r.Gate != nil {
		p.paragraph(r.Gate.Summary)
	}
	warnings(p, r.Warnings)
}

func span(ratio stats.Interval) string { return fmt.Sprintf("%.3f to %.3f", ratio.Low, ratio.High) }

func warnings(p page, warnings []string) {
	for _, warning := range warnings {
		p.paragraph("Warning: " + warning)
	}
}

func workloadName(r report.Result) string { return r.Workload.String() }

func overview(p page, results []report.Result, name func(report.Result) string) {
	if len(results) < 2 || !slices.ContainsFunc(results, func(r report.Result) bool { return r.Ratio != nil }) {
		return
	}
	p.table("", verdictRows(results, name, "neither"))
}

// verdictRows gives a row for each result, and another for its tasks.
func verdictRows(results []report.Result, name func(report.Result) string, draw string) [][]string {
	rows := [][]string{{"workload", "A/B", "95% interval", "winner"}}
	gated := slices.ContainsFunc(results, func(r report.Result) bool { return r.Gate != nil })
	if gated {
		rows[0] = append(rows[0], "gate")
	}
	for _, r := range results {
		add := func(title string, ratio *stats.Interval, verdict report.Verdict, gate *report.Gate) {
			row := slices.Repeat([]string{missing}, len(rows[0]))
			row[0], row[3] = title, winner(r, verdict, draw)
			if ratio != nil {
				row[1], row[2] = fmt.Sprintf("%.3f", ratio.Estimate), span(*ratio)
			}
			if gate != nil {
				row[4] = string(gate.Outcome)
			}
			rows = append(rows, row)
		}
		add(name(r), r.Ratio, r.Verdict, r.Gate)
		if t := r.TaskRate; t != nil {
			add("and its tasks a second", &t.Ratio, t.Verdict, nil)
		}
	}
	return rows
}

func winner(r report.Result, verdict report.Verdict, draw string) string {
	switch {
	case r.TooShort:
		return "too short"
	case verdict == report.NoDifference:
		return draw
	case verdict == report.AWins:
		return "A " + r.Servers[0].Name
	case verdict == report.BWins && len(r.Servers) > 1:
		return "B " + r.Servers[1].Name
	}
	return missing
}
