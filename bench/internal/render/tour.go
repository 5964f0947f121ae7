package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/ringloop/ringloop/bench/internal/report"
)

// Tour prints the one table of a report that has a Tour: its workloads, grouped by who wins.
func Tour(w io.Writer, r *report.Report) error {
	rows := map[report.Verdict][]string{}
	var a, b string
	for _, result := range r.Results {
		a, b = result.Servers[0].Name, result.Servers[len(result.Servers)-1].Name
		ratio := "-\t-"
		if x := result.Ratio; x != nil {
			ratio = fmt.Sprintf("%.3f\t%.3f to %.3f", x.Estimate, x.Low, x.High)
		}
		rows[result.Verdict] = append(rows[result.Verdict], fmt.Sprintf("  %s\t%s", result.Workload, ratio))
	}
	headings := map[report.Verdict]string{report.AWins: "A (" + a + ") wins", report.BWins: "B (" + b + ") wins", report.NoDifference: "No difference", "": "No verdict"}
	table := []string{"\tA/B\t95% interval"}
	for _, verdict := range []report.Verdict{report.AWins, report.BWins, report.NoDifference, ""} {
		if len(rows[verdict]) > 0 {
			table = append(append(table, headings[verdict]+"\t\t"), rows[verdict]...)
		}
	}
	text := "\n" + Columns(table)
	for _, skipped := range r.Tour.Skipped {
		text += Wrap(fmt.Sprintf("Not run: %s: %s.", skipped.Workload, skipped.Reason))
	}
	_, err := io.WriteString(w, strings.TrimRight(text, " "))
	return err
}
