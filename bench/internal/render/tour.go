package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ringloop/ringloop/bench/internal/report"
)

// Tour prints the one table of a report that has a Tour, and then its warnings.
func Tour(w io.Writer, r *report.Report) error {
	return writeText(w, func(p page) { tour(p, r) })
}

func tour(p page, r *report.Report) {
	results := slices.SortedStableFunc(slices.Values(r.Results), byOutcome)
	rows := tourRows(results)
	for _, skipped := range r.Tour.Skipped {
		row := slices.Repeat([]string{missing}, len(rows[0]))
		row[0], row[3] = skipped.Workload.String(), "not run"
		rows = append(rows, row)
	}
	p.table("", rows)
	if i := slices.IndexFunc(results, func(r report.Result) bool { return r.Ratio != nil && len(r.Servers) == 2 }); i >= 0 {
		sides := results[i].Servers
		p.paragraph(fmt.Sprintf("A/B is requests per second of server CPU: %s over %s.", sides[0].Name, sides[1].Name))
	}
	for _, skipped := range r.Tour.Skipped {
		p.paragraph(fmt.Sprintf("Not run (%s): %s.", skipped.Workload.Kind, skipped.Reason))
	}
	for _, result := range results {
		if result.Gate != nil && result.Gate.Outcome != report.Passed {
			p.paragraph(fmt.Sprintf("%s: %s", result.Workload, result.Gate.Summary))
		}
	}
	tourWarnings(p, results)
}

// byOutcome puts A's wins first, then B's, then the draws, and the largest gaps first among each.
func byOutcome(a, b report.Result) int {
	rank := func(r report.Result) int {
		return -slices.Index([]report.Verdict{report.NoDifference, report.BWins, report.AWins}, r.Verdict)
	}
	gap := func(r report.Result) float64 {
		if r.Ratio == nil {
			return 0
		}
		return max(r.Ratio.Estimate, 1/r.Ratio.Estimate)
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(gap(b), gap(a)))
}

// tourRows gives each ratio, or where one server was measured alone, what it cost.
func tourRows(results []report.Result) [][]string {
	if !slices.ContainsFunc(results, func(r report.Result) bool { return len(r.Servers) > 1 }) {
		rows := [][]string{{"workload", "req/s", "CPU/req", "server"}}
		for _, r := range results {
			s := r.Servers[0]
			rows = append(rows, []string{r.Workload.String(), Amount(s.Median.RequestsPerSecond), nanoseconds(s.Median.CPUPerRequest), s.Name})
		}
		return rows
	}
	return verdictRows(results, workloadName, "no difference")
}

// tourWarnings gives once the warnings that differ only in their figures, with the
// workloads that had them.
func tourWarnings(p page, results []report.Result) {
	const openingWords = 4
	var openings []string
	first, kinds := map[string]string{}, map[string][]string{}
	for _, r := range results {
		for _, warning := range r.Warnings {
			words := strings.Fields(warning)
			opening, kind := strings.Join(words[:min(len(words), openingWords)], " "), string(r.Workload.Kind)
			if kinds[opening] == nil {
				openings, first[opening] = append(openings, opening), warning
			}
			if !slices.Contains(kinds[opening], kind) {
				kinds[opening] = append(kinds[opening], kind)
			}
		}
	}
	for _, opening := range openings {
		where := kinds[opening][0]
		if others := kinds[opening][1:]; len(others) > 0 {
			where += ", and likewise " + strings.Join(others, ", ")
		}
		p.paragraph(fmt.Sprintf("Warning (%s): %s", where, first[opening]))
	}
}
