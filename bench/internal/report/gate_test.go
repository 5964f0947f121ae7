package report

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/bench/internal/stats"
)

func bOverA(low, high float64) *stats.Interval {
	return new(stats.Interval{Estimate: (low + high) / 2, Low: low, High: high}.Inverse())
}

func TestGateFailsOnlyWhenTheWholeIntervalIsBeyondTheLimit(t *testing.T) {
	for _, c := range []struct {
		ratio   *stats.Interval
		limit   float64
		outcome Outcome
		summary string
	}{
		{bOverA(0.86, 0.94), 0.05, Regressed, "more than 5% from A, the baseline. B's requests per CPU-second differ by -10.0% (95% interval -14.0% to -6.0%)"},
		{bOverA(0.70, 0.96), 0.05, Unclear, "neither shown nor ruled out"},
		{bOverA(0.96, 0.98), 0.05, Passed, "within 5% of A"},
		{bOverA(1.50, 1.70), 0.05, Passed, "+60.0%"},
		{bOverA(0.993, 0.997), 0, Unclear, "beyond 0%"},
		{nil, 0.05, Unjudged, "no verdict"},
	} {
		r := Result{Ratio: c.ratio}
		r.ApplyGate(c.limit)
		assert.Equal(t, c.outcome, r.Gate.Outcome, c.summary)
		assert.Contains(t, r.Gate.Summary, c.summary)
	}
}

func TestGateAlsoGuardsTheRateHeldWithinABudget(t *testing.T) {
	a := &Held{Rate: 100, Low: 100, High: 110}
	for _, c := range []struct {
		a, b    *Held
		outcome Outcome
	}{
		{a, a, Passed},
		{a, &Held{Rate: 80, Low: 80, High: 90}, Regressed},
		{a, &Held{Rate: 90, Low: 90, High: 100}, Unclear},
		{a, &Held{Rate: 50, Low: 50}, Unclear},
		{a, &Held{High: 100}, Regressed},
		{&Held{High: 10}, a, Passed},
		{&Held{High: 10}, &Held{High: 10}, Unjudged},
		{a, nil, Unjudged},
	} {
		r := Result{Ratio: bOverA(0.99, 1.01), Latency: &Latency{Budget: &Budget{}, Curves: []Curve{{Held: c.a}, {Held: c.b}}}}
		r.ApplyGate(0.05)
		assert.Equal(t, c.outcome, r.Gate.Outcome, "%+v against %+v", c.b, c.a)

		r.Ratio = bOverA(0.5, 0.6)
		r.ApplyGate(0.05)
		assert.Equal(t, Regressed, r.Gate.Outcome)
	}
}
