package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/stats"
)

var percentiles = []float64{50, 99, 99.9}

func percentileName(percentile float64) string { return fmt.Sprint("p", percentile) }

// bottleneck says how a rate that was not kept is marked, and what that means.
type bottleneck struct {
	cause         report.Bottleneck
	mark, meaning string
}

func (b bottleneck) among(points []report.Point) bool {
	return slices.ContainsFunc(points, func(p report.Point) bool { return p.GaveOut == b.cause })
}

var bottlenecks = []bottleneck{
	{report.ServerGaveOut, "†", "The server gave out, so these times are lower bounds."},
	{report.LoadGaveOut, "‡", "The load generator gave out first, so these times are not the server's."},
}

// latency gives a table for each curve, and then what they show.
func latency(p page, r report.Result) {
	p.paragraph("Latency at fixed rates, from when a request was due, with 95% intervals:")
	var all []report.Point
	for i, curve := range r.Latency.Curves {
		rows := [][]string{{"req/s", "served"}}
		for _, percentile := range percentiles {
			rows[0] = append(rows[0], percentileName(percentile))
		}
		for _, point := range curve.Points {
			rows = append(rows, pointRow(point))
		}
		p.table(label(r, i, curve.Name)+held(curve, r.Latency.Budget), rows)
		all = append(all, curve.Points...)
	}
	if notes := footnotes(all); len(notes) > 0 {
		p.paragraph(notes...)
	}
	if r.Latency.Summary != "" {
		p.paragraph(r.Latency.Summary)
	}
}

func pointRow(point report.Point) []string {
	row := []string{Amount(point.Rate), Amount(point.RequestsPerSecond)}
	for _, b := range bottlenecks {
		if point.GaveOut == b.cause {
			row[0] += " " + b.mark
		}
	}
	for _, percentile := range percentiles {
		switch at := point.At(percentile); {
		case at == nil:
			row = append(row, missing)
		case point.GaveOut != "":
			row = append(row, "≥ "+nanoseconds(at.Estimate))
		default:
			row = append(row, timeInterval(*at))
		}
	}
	return row
}

// timeInterval gives the like of "982 µs (870-1204)", all in the unit of the estimate.
func timeInterval(t stats.Interval) string {
	estimate := nanoseconds(t.Estimate)
	_, unit, _ := strings.Cut(estimate, " ")
	per := map[string]float64{"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}[unit]
	return fmt.Sprintf("%s (%s-%s)", estimate, digits(t.Low/per), digits(t.High/per))
}

// held continues a curve's name with the highest rate that it held.
func held(curve report.Curve, budget *report.Budget) string {
	switch {
	case curve.Held == nil || budget == nil:
		return ""
	case curve.Held.Rate <= 0:
		return " holds no rate within " + budgetName(*budget)
	}
	return fmt.Sprintf(" holds %s req/s within %s", Amount(curve.Held.Rate), budgetName(*budget))
}

func budgetName(b report.Budget) string {
	return percentileName(b.Percentile) + " ≤ " + nanoseconds(b.Nanoseconds)
}

func footnotes(points []report.Point) (notes []string) {
	for _, b := range bottlenecks {
		if b.among(points) {
			notes = append(notes, b.mark+" "+b.meaning)
		}
	}
	if slices.ContainsFunc(points, func(p report.Point) bool { return p.P50 == nil || p.P99 == nil || p.P999 == nil }) {
		notes = append(notes, "A dash means too few requests for that percentile.")
	}
	return notes
}
