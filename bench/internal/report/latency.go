package report

import "github.com/ringloop/ringloop/bench/internal/stats"

// Latency is what a workload showed at fixed rates. Time counts from when a request was due.
type Latency struct {
	Budget  *Budget `json:"budget,omitempty"`
	Verdict Verdict `json:"verdict,omitempty"` // The side that holds the higher rate within Budget.
	Summary string  `json:"summary,omitempty"`
	Curves  []Curve `json:"curves"` // In the order of the result's servers, all with the same rates.
}

// Budget is the most that one percentile of latency may be.
type Budget struct {
	Percentile  float64 `json:"percentile"` // 50, 99 or 99.9.
	Nanoseconds float64 `json:"ns"`
}

// Curve is one server's latency at each rate.
type Curve struct {
	Name   string  `json:"name"`
	Held   *Held   `json:"held,omitempty"` // Nil without a budget, or with too little to judge it by.
	Points []Point `json:"points"`         // By rising rate.
}

// Held says what load a server takes within a budget. Each figure is one of the rates
// offered, or 0 if no rate fits it.
type Held struct {
	Rate float64 `json:"rate"`           // The highest that it held.
	Low  float64 `json:"low"`            // The highest that it held with the whole interval.
	High float64 `json:"high,omitempty"` // The lowest above Rate that it clearly failed.
}

// Point is one server's figures at one rate, over all rounds.
type Point struct {
	Rate              float64 `json:"rate"`                // Requests offered per second.
	RequestsPerSecond float64 `json:"requests_per_second"` // Answered.
	Requests          float64 `json:"requests"`            // How many the percentiles rest on.
	Unsent            float64 `json:"unsent,omitempty"`    // Those of them that were never sent, which count with the time that they waited.
	Lost              float64 `json:"lost,omitempty"`      // The same for datagrams that got no answer.

	// A percentile is nil if too few requests support it.
	P50  *stats.Interval `json:"p50_ns,omitempty"`
	P99  *stats.Interval `json:"p99_ns,omitempty"`
	P999 *stats.Interval `json:"p999_ns,omitempty"`

	LoadDelay  Delay      `json:"load_delay,omitzero"`
	ServerBusy float64    `json:"server_busy,omitempty"`
	LoadBusy   float64    `json:"load_busy,omitempty"`
	Kept       float64    `json:"kept"`               // The share of rounds that ended without a backlog.
	GaveOut    Bottleneck `json:"gave_out,omitempty"` // Empty if most did.
}

// Delay holds percentiles of the load's own part in latency: how late it sent the requests
// that were due and had room.
type Delay struct {
	P50  float64 `json:"p50_ns"`
	P99  float64 `json:"p99_ns"`
	P999 float64 `json:"p999_ns"`
}

func (d Delay) at(percentile float64) float64 {
	return map[float64]float64{50: d.P50, 99: d.P99, 99.9: d.P999}[percentile]
}

// Bottleneck names what could not keep a rate. The queue then grows for as long as the
// load lasts, so the percentiles are only lower bounds.
type Bottleneck string

// The bottlenecks.
const (
	ServerGaveOut Bottleneck = "server"
	LoadGaveOut   Bottleneck = "load" // The point says nothing about the server.
)

// At returns the percentile 50, 99 or 99.9, or nil if the point lacks it.
func (p Point) At(percentile float64) *stats.Interval {
	return map[float64]*stats.Interval{50: p.P50, 99: p.P99, 99.9: p.P999}[percentile]
}
