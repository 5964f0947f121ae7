package render

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/stats"
)

func withCurves() report.Result {
	about := func(ns float64) *stats.Interval { return &stats.Interval{Estimate: ns, Low: 0.9 * ns, High: 1.2 * ns} }
	curve := func(name string, held float64, cause report.Bottleneck) report.Curve {
		return report.Curve{Name: name, Held: &report.Held{Rate: held}, Points: []report.Point{
			{Rate: 10e3, RequestsPerSecond: 10e3, P50: about(50e3), P99: about(900e3)},
			{Rate: 100e3, RequestsPerSecond: 80e3, P50: about(9e6), P99: about(20e6), P999: about(30e6), GaveOut: cause},
		}}
	}
	r := comparison()
	r.Warnings, r.Latency = nil, &report.Latency{
		Budget:  &report.Budget{Percentile: 99, Nanoseconds: 1e6},
		Summary: "A takes more load.",
		Curves:  []report.Curve{curve("io_uring", 10e3, report.LoadGaveOut), curve("epoll", 0, report.ServerGaveOut)},
	}
	return r
}

func TestLatencyTablesGiveIntervalsAndMarkWhatGaveOut(t *testing.T) {
	_, curves, _ := strings.Cut(shown(t, Table, withCurves()), "A wins.\n")
	assert.Equal(t, `
Latency at fixed rates, from when a request was due, with 95% intervals:

  A io_uring holds 10.0k req/s within p99 ≤ 1.00 ms
  req/s   served                  p50                p99      p99.9
  10.0k    10.0k  50.0 µs (45.0-60.0)  900 µs (810-1080)          -
  100k ‡   80.0k            ≥ 9.00 ms          ≥ 20.0 ms  ≥ 30.0 ms

  B epoll holds no rate within p99 ≤ 1.00 ms
  req/s   served                  p50                p99      p99.9
  10.0k    10.0k  50.0 µs (45.0-60.0)  900 µs (810-1080)          -
  100k †   80.0k            ≥ 9.00 ms          ≥ 20.0 ms  ≥ 30.0 ms

† The server gave out, so these times are lower bounds.
‡ The load generator gave out first, so these times are not the server's.
A dash means too few requests for that percentile.

A takes more load.
`, curves)
}

type drawing struct {
	Texts []string `xml:"text"`
	Lines []struct {
		Y      float64 `xml:"y1,attr"`
		Dashes string  `xml:"stroke-dasharray,attr"`
	} `xml:"line"`
	Circles []struct {
		X float64 `xml:"cx,attr"`
		Y float64 `xml:"cy,attr"`
	} `xml:"circle"`
}

func drawn(t *testing.T, svg string) (d drawing) {
	require.NoError(t, xml.Unmarshal([]byte(svg), &d))
	return d
}

func TestPictureLabelsItsAxesAndPutsTheBudgetWhereItsLatencyIs(t *testing.T) {
	r := withCurves()
	r.Latency.Curves[0].Points[0].P99.Estimate = r.Latency.Budget.Nanoseconds
	d := drawn(t, shown(t, SVG, reportOf(r)))
	assert.Subset(t, d.Texts, []string{"p50", "p99", "p99.9", "latency (log scale)", "100 µs", "requests offered per second", "100k", "budget 1 ms", bottlenecks[1].meaning})

	require.Len(t, d.Circles, 3) // A's key, and its one kept rate at two percentiles.
	p50, p99 := d.Circles[1], d.Circles[2]
	assert.InDelta(t, margin+axisWidth+panelWidth/10.0-dodge/2.0, p50.X, 0.1)
	assert.Greater(t, p50.Y, p99.Y)
	var budgets []float64
	for _, line := range d.Lines {
		if line.Dashes == "7 4" {
			budgets = append(budgets, line.Y)
		}
	}
	assert.Equal(t, []float64{p99.Y}, budgets)
}

func TestAxesHaveRoundTicksAroundTheirValues(t *testing.T) {
	assert.Equal(t, axis{ticks: []float64{0, 50e3, 100e3, 150e3}}, rateAxis([]float64{13e3, 130e3}))
	assert.Equal(t, axis{ticks: []float64{100, 1e3, 1e4, 1e5}, log: true}, rateAxis([]float64{150, 1e5}))
	assert.Equal(t, []float64{2e4, 5e4, 1e5, 2e5, 5e5}, logAxis([]float64{4e4, 3e5}).ticks)
	assert.LessOrEqual(t, len(logAxis([]float64{-1, 0, 1e-3, 1e15, 1e300}).ticks), 13)
}
