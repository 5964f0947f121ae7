// Package render prints results for people and for benchstat.
package render

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/ringloop/ringloop/bench/internal/report"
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
	{"", "tasks/s", taskRate, Amount},
	{"memory", "resident-B", func(s report.Sample) float64 { return s.Memory }, byteCount},
}

func taskRate(s report.Sample) float64 { return s.TasksPerSecond }

const (
	lineWidth = 80
	barWidth  = 40
)

// Table prints a result's medians, then bars, the verdict and any warnings.
func Table(w io.Writer, r report.Result) error {
	var b strings.Builder
	fmt.Fprintf(&b, "\n%s\n", r.Workload)
	if r.Workload.Server != "" {
		fmt.Fprintln(&b, "server:", r.Workload.Server)
	}
	if n := len(r.Servers[0].Rounds); n > 1 {
		fmt.Fprintf(&b, "medians of %d rounds", n)
		if len(r.ServerCPUs) > 0 {
			fmt.Fprintf(&b, "; server on CPU %s", cpuList(r.ServerCPUs))
		}
		if len(r.LoadCPUs) > 0 {
			fmt.Fprintf(&b, ", load on CPU %s", cpuList(r.LoadCPUs))
		}
		b.WriteString("\n")
	}
	labels := labels(r)
	medians(&b, r, labels)
	bars(&b, r, labels, "requests per second of server CPU", report.Efficiency)
	bars(&b, r, labels, "tasks per second", taskRate)
	if r.Ratio != nil {
		fmt.Fprintf(&b, "\nA/B = %.3f (95%% interval %.3f to %.3f)\n%s", r.Ratio.Estimate, r.Ratio.Low, r.Ratio.High, Wrap(r.Summary))
	}
	_, err := io.WriteString(w, b.String())
	return errors.Join(err, Warnings(w, r))
}

// Warnings prints a result's warnings.
func Warnings(w io.Writer, r report.Result) error {
	for _, warning := range r.Warnings {
		if _, err := io.WriteString(w, "\n"+Wrap("Warning: "+warning)); err != nil {
			return err
		}
	}
	return nil
}

// Overview prints a line for each comparison of a sweep.
func Overview(w io.Writer, r *report.Report) error {
	if len(r.Results) < 2 || !slices.ContainsFunc(r.Results, func(result report.Result) bool { return result.Ratio != nil }) {
		return nil
	}
	rows := []string{"workload\tA/B\t95% interval\twinner"}
	for _, result := range r.Results {
		if result.Ratio == nil {
			rows = append(rows, fmt.Sprintf("%s\t-\t-\t-", result.Workload))
			continue
		}
		winner := map[report.Verdict]string{
			report.AWins:        "A " + result.Servers[0].Name,
			report.BWins:        "B " + result.Servers[1].Name,
			report.NoDifference: "neither",
		}[result.Verdict]
		ratio := result.Ratio
		rows = append(rows, fmt.Sprintf("%s\t%.3f\t%.3f to %.3f\t%s", result.Workload, ratio.Estimate, ratio.Low, ratio.High, winner))
	}
	_, err := io.WriteString(w, "\n"+Columns(rows))
	return err
}

func cpuList(cpus []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(cpus), "[]"), " ", ",")
}

func labels(r report.Result) (labels []string) {
	for i, s := range r.Servers {
		side := ""
		if r.Ratio != nil {
			side = fmt.Sprintf("%c ", 'A'+i)
		}
		labels = append(labels, side+s.Name)
	}
	return labels
}

func medians(b *strings.Builder, r report.Result, labels []string) {
	rows := append([]string{""}, labels...)
	for _, f := range figures {
		if f.heading == "" || !slices.ContainsFunc(r.Servers, func(s report.Server) bool { return f.of(s.Median) > 0 }) {
			continue
		}
		rows[0] += "\t" + f.heading
		for i, s := range r.Servers {
			cell := "-"
			if v := f.of(s.Median); v > 0 {
				cell = f.format(v)
			}
			rows[i+1] += "\t" + cell
		}
	}
	b.WriteString("\n" + Columns(rows))
}

// Columns aligns rows of tab-separated cells: the first to the left, the rest to
// the right.
func Columns(rows []string) string {
	width := 0
	for _, row := range rows {
		width = max(width, strings.Index(row, "\t"))
	}
	var b strings.Builder
	columns := tabwriter.NewWriter(&b, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, row := range rows {
		first, rest, _ := strings.Cut(row, "\t")
		_, _ = fmt.Fprintf(columns, "%-*s\t%s\t\n", width, first, rest) // A Builder never fails.
	}
	_ = columns.Flush()
	return b.String()
}

func bars(b *strings.Builder, r report.Result, labels []string, heading string, of func(report.Sample) float64) {
	most := 0.0
	for _, s := range r.Servers {
		most = max(most, of(s.Median))
	}
	if most == 0 {
		return
	}
	var rows []string
	for i, s := range r.Servers {
		v := of(s.Median)
		bar := strings.Repeat("█", int(math.Round(barWidth*v/most)))
		rows = append(rows, fmt.Sprintf("%s\t%-*s\t%s", labels[i], barWidth, bar, Amount(v)))
	}
	b.WriteString("\n  " + heading + "\n" + Columns(rows))
}

// Wrap breaks a paragraph into lines that fit a narrow terminal.
func Wrap(text string) string {
	var done, line string
	for word := range strings.FieldsSeq(text) {
		if line != "" && len(line)+len(word) >= lineWidth {
			done, line = done+line+"\n", ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	return done + line + "\n"
}
