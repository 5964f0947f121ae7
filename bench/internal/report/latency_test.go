package report

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/stats"
)

// turn offers 1,000 requests in 100 ms.
func turn(latency, overrun time.Duration) Turn {
	const offered = 100 * time.Millisecond
	return Turn{Offered: offered, Elapsed: offered + overrun, Answered: 1000, Latency: stats.Distribution{{Value: float64(latency), Count: 1000}}}
}

func TestPointSaysWhatGaveOut(t *testing.T) {
	const ms = time.Millisecond
	unsent := turn(200*ms, 100*ms)
	unsent.Answered, unsent.Unsent = 600, 400
	for name, c := range map[string]struct {
		turn         Turn
		server, load float64
		want         Bottleneck
	}{
		"quick":                  {turn(ms, ms), 0.99, 0.99, ""},
		"slow, but not behind":   {turn(30*ms, 30*ms), 0.1, 0.1, ""},
		"behind a busy server":   {turn(10*ms, 20*ms), 0.99, 0.9, ServerGaveOut},
		"behind a sleepy server": {turn(10*ms, 20*ms), 0.1, 0.3, ServerGaveOut},
		"behind a busy load":     {turn(10*ms, 20*ms), 0.7, 0.99, LoadGaveOut},
		"behind a load flat out": {turn(10*ms, 20*ms), 0.93, 0.99, LoadGaveOut},
		"behind a stall":         {turn(10*ms, 20*ms), 0.82, 0.86, ServerGaveOut},
		"never sent":             {unsent, 0.99, 0.2, ServerGaveOut},
	} {
		c.turn.ServerBusy, c.turn.LoadBusy = c.server, c.load
		p := NewPoint(10000, slices.Repeat([]Turn{c.turn}, 6))
		assert.Equal(t, c.want, p.GaveOut, name)
		assert.Equal(t, 6000.0, p.Requests)
		assert.Equal(t, 6*c.turn.Unsent, p.Unsent)
		assert.InEpsilon(t, c.turn.Answered/c.turn.Elapsed.Seconds(), p.RequestsPerSecond, 1e-9)
		assert.Equal(t, c.turn.Latency[0].Value, p.At(99).Estimate)
		assert.Nil(t, p.At(99.9))

		r := Result{Latency: &Latency{Curves: []Curve{{Name: "x", Points: []Point{p}}}}}
		r.WarnIfLoadGaveOut()
		assert.Equal(t, c.want == LoadGaveOut, len(r.Warnings) == 1, name)
	}
}

func TestMostRoundsMustKeepARate(t *testing.T) {
	good, lossy := turn(time.Millisecond, 0), turn(time.Millisecond, 0)
	lossy.Lost = 1
	assert.Empty(t, NewPoint(10000, []Turn{good, good, good, good, lossy, lossy}).GaveOut)
	p := NewPoint(10000, []Turn{good, good, good, lossy, lossy, lossy})
	assert.Equal(t, ServerGaveOut, p.GaveOut)
	assert.Equal(t, []float64{0.5, 3}, []float64{p.Kept, p.Lost})
}

// curve has a point at 10, 20, 30... requests a second for each letter.
func curve(name, letters string) Curve {
	within, beyond := &stats.Interval{Estimate: 500, Low: 400, High: 600}, &stats.Interval{Estimate: 5000, Low: 4000, High: 6000}
	c := Curve{Name: name}
	for i, letter := range letters {
		p := map[rune]Point{
			'H': {Kept: 1, P99: within},
			'h': {Kept: 1, P99: &stats.Interval{Estimate: 900, Low: 500, High: 1500}},
			'k': {Kept: 0.6, P99: within},
			'f': {Kept: 1, P99: &stats.Interval{Estimate: 1100, Low: 500, High: 1500}},
			'F': {Kept: 1, P99: beyond},
			's': {Kept: 0.4, P99: within, GaveOut: ServerGaveOut},
			'S': {P99: within, GaveOut: ServerGaveOut},
			'L': {P99: beyond, GaveOut: LoadGaveOut, LoadBusy: 1},
			'D': {Kept: 1, P99: beyond, LoadDelay: Delay{P99: 3500}},
			'B': {Kept: 1, P99: beyond, LoadBusy: 1},
			'-': {Kept: 1},
		}[letter]
		p.Rate = float64(10 * (i + 1))
		c.Points = append(c.Points, p)
	}
	return c
}

func TestBudgetHasAWinnerOnlyOnClearEvidence(t *testing.T) {
	for _, c := range []struct {
		a, b    string
		held    *Held // B's.
		verdict Verdict
		summary string
	}{
		{"HHF", "HFF", &Held{10, 10, 20}, AWins, "Budget: a p99 of 1µs. A (x) holds 20 req/s and clearly fails at 30 req/s."},
		{"HHS", "HHH", &Held{30, 30, 0}, BWins, "30 req/s, the highest rate offered. B (y) takes more load."},
		{"HHH", "FFF", &Held{0, 0, 10}, AWins, "B (y) holds no rate"},
		{"HHF", "HfF", &Held{10, 10, 30}, NoDifference, "Neither clearly"},
		{"HFF", "HhF", &Held{20, 10, 30}, NoDifference, "holds 20 req/s (clearly 10 req/s)"},
		{"HSS", "HkS", &Held{20, 10, 30}, NoDifference, ""},
		{"HHS", "HsS", &Held{10, 10, 30}, NoDifference, ""},
		{"HHH", "HLL", &Held{10, 10, 0}, NoDifference, "may hold more than the load generator can show"},
		{"HHH", "HDD", &Held{10, 10, 0}, NoDifference, "may hold more than the load generator can show"},
		{"HHH", "HBB", &Held{10, 10, 20}, AWins, ""},
		{"HHH", "Hff", &Held{10, 10, 0}, NoDifference, "may hold more than the noise"},
		{"HHF", "FHF", &Held{20, 20, 30}, NoDifference, "also fails at the lower 10 req/s"},
		{"-FF", "-FF", &Held{0, 0, 20}, NoDifference, "10 req/s had too few requests to tell"},
		{"HHH", "---", nil, "", "B (y) had too few requests"},
	} {
		l := Latency{Budget: &Budget{Percentile: 99, Nanoseconds: 1000}, Curves: []Curve{curve("x", c.a), curve("y", c.b)}}
		l.Judge()
		assert.Equal(t, c.held, l.Curves[1].Held, c.b)
		assert.Equal(t, c.verdict, l.Verdict, "%s against %s", c.a, c.b)
		assert.Contains(t, l.Summary, c.summary)
	}
}

func TestOneServerHoldsARateWithoutAVerdict(t *testing.T) {
	l := Latency{Budget: &Budget{Percentile: 99, Nanoseconds: 1000}, Curves: []Curve{curve("epoll", "HH")}}
	l.Judge()
	require.Empty(t, l.Verdict)
	assert.Equal(t, "Budget: a p99 of 1µs. epoll holds 20 req/s, the highest rate offered.", l.Summary)
}

func TestNobodyGivesOutInATurnWithNoRequest(t *testing.T) {
	assert.Empty(t, NewPoint(1000, []Turn{{Elapsed: 5 * time.Millisecond}}).GaveOut)
}
