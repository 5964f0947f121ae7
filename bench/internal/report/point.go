package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ringloop/ringloop/bench/internal/stats"
)

// Turn is what one server showed at one rate in one round.
type Turn struct {
	Offered time.Duration // For how long requests fell due.
	Elapsed time.Duration // Until the last was answered or given up.

	Answered, Unsent, Lost float64
	Latency                stats.Distribution // In nanoseconds, of every request that was due.
	LoadDelay              stats.Distribution // See [Delay].

	ServerBusy, LoadBusy float64
}

// kept reports whether the turn ended without a backlog. In a queue that is not growing,
// the last request waits about as long as the median one.
func (t Turn) kept() bool {
	slack := max(t.Offered/50, time.Millisecond)
	overrun := t.Elapsed - t.Offered - time.Duration(t.Latency.Quantile(0.5))
	return t.Latency.Count() == 0 || overrun <= slack && t.Unsent+t.Lost == 0
}

// NewPoint sums up the turns, one from each round, that a server had at a rate.
func NewPoint(rate float64, turns []Turn) Point {
	p := Point{Rate: rate}
	var latencies, delays []stats.Distribution
	var answered, seconds, kept float64
	var serverBusy, loadBusy []float64
	for _, t := range turns {
		latencies, delays = append(latencies, t.Latency), append(delays, t.LoadDelay)
		serverBusy, loadBusy = append(serverBusy, t.ServerBusy), append(loadBusy, t.LoadBusy)
		answered, seconds = answered+t.Answered, seconds+t.Elapsed.Seconds()
		p.Requests, p.Unsent, p.Lost = p.Requests+t.Latency.Count(), p.Unsent+t.Unsent, p.Lost+t.Lost
		if t.kept() {
			kept++
		}
	}
	p.RequestsPerSecond, p.Kept = stats.Per(answered, seconds), kept/float64(len(turns))
	p.ServerBusy, p.LoadBusy = stats.Median(serverBusy), stats.Median(loadBusy)
	p.P50, p.P99, p.P999 = stats.Quantile(latencies, 0.5), stats.Quantile(latencies, 0.99), stats.Quantile(latencies, 0.999)
	delay := stats.Pool(delays)
	p.LoadDelay = Delay{P50: delay.Quantile(0.5), P99: delay.Quantile(0.99), P999: delay.Quantile(0.999)}
	switch {
	case p.Kept > 0.5:
	case p.loadBound():
		p.GaveOut = LoadGaveOut
	default:
		p.GaveOut = ServerGaveOut
	}
	return p
}

// loadBound reports whether the load had no time to spare, and the server had more. That alone
// is no fault: sending on a timetable keeps it busy long before it falls behind.
func (p Point) loadBound() bool {
	const flatOut = 0.97
	return waitedForLoad(p.ServerBusy, p.LoadBusy) || p.LoadBusy >= flatOut && p.LoadBusy > p.ServerBusy
}

// WarnIfLoadGaveOut notes the servers that the load could not offer every rate.
func (r *Result) WarnIfLoadGaveOut() {
	var found []string
	for n, c := range r.Latency.Curves {
		if i := slices.IndexFunc(c.Points, func(p Point) bool { return p.GaveOut != "" }); i >= 0 && c.Points[i].GaveOut == LoadGaveOut {
			p := c.Points[i]
			found = append(found, fmt.Sprintf("%s at %s (server %.0f%% busy, load %.0f%%)", r.Latency.side(n), heldRate(p.Rate), 100*p.ServerBusy, 100*p.LoadBusy))
		}
	}
	if len(found) > 0 {
		r.Warnings = append(r.Warnings, "The load generator gave out first for "+strings.Join(found, ", ")+
			". Latency from there on shows its limit, and the server may take more.")
	}
}
