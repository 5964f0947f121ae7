package render

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ringloop/ringloop/bench/internal/report"
)

// ComparisonText prints the comparison of two reports.
func ComparisonText(w io.Writer, c *report.Comparison) error {
	return writeText(w, func(p page) { compared(p, c) })
}

// ComparisonMarkdown prints the same for a pull request.
func ComparisonMarkdown(w io.Writer, c *report.Comparison) error {
	return writeMarkdown(w, func(p page) { compared(p, c) })
}

const drift = "Separate runs also carry the machine's drift between them, which no interval here includes. " +
	"To settle a small gap, measure both programs in one run."

func compared(p page, c *report.Comparison) {
	for _, line := range sources(c) {
		p.note(line)
	}
	warnings(p, c.Warnings)
	for i, r := range c.Pairs {
		// The sides of a workload share the warnings of its runs, and once is enough.
		if i+1 < len(c.Pairs) && c.Pairs[i+1].Workload == r.Workload && slices.Equal(c.Pairs[i+1].Warnings, r.Warnings) {
			r.Warnings = nil
		}
		p.heading(pairName(r))
		commands(p, r)
		if a, b := len(r.Servers[0].Rounds), len(r.Servers[1].Rounds); max(a, b) > 1 {
			p.note(fmt.Sprintf("medians of %d and %d rounds", a, b))
		}
		medians(p, r)
		findings(p, r)
	}
	overview(p, c.Pairs, pairName)
	for i, unmatched := range [][]report.Unmatched{c.OnlyInA, c.OnlyInB} {
		rows := [][]string{{"only in " + side(i), "servers"}}
		for _, u := range unmatched {
			rows = append(rows, []string{u.Workload.String(), strings.Join(u.Servers, ", ")})
		}
		if len(rows) > 1 {
			p.table("", rows)
		}
	}
	if len(c.Pairs) == 0 {
		p.paragraph("Nothing was compared: the reports have no workload and server in common.")
	} else {
		p.paragraph(drift)
	}
}

func sources(c *report.Comparison) (lines []string) {
	for i, s := range []report.Source{c.A, c.B} {
		lines = append(lines, fmt.Sprintf("%s: %s, %s UTC, %s", side(i), s.File, s.Started.UTC().Format(time.DateTime), s.Machine))
	}
	return lines
}

func pairName(r report.Result) string {
	a, b := r.Servers[0].Name, r.Servers[1].Name
	if a != b {
		return r.Workload.String()
	}
	return r.Workload.String() + ", on " + a
}
