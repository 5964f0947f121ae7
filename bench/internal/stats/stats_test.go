package stats

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
)

// host imitates a shared machine. Its speed wanders from pair to pair, each
// process has its own luck, and now and then a neighbour ruins a measurement.
type host struct {
	*rand.Rand
	luck float64
}

func newHost(luck float64) host { return host{rand.New(rand.NewPCG(1, 2)), luck} }

func (h host) compare(pairs int, trueRatio float64) Interval {
	var a, b []float64
	speed := 200_000.0
	for range pairs {
		speed *= math.Exp(0.1 * h.NormFloat64())
		a, b = append(a, h.measure(speed*trueRatio)), append(b, h.measure(speed))
	}
	return Ratio(a, b)
}

func (h host) measure(speed float64) float64 {
	if h.IntN(30) == 0 {
		speed *= 0.5 + 0.4*h.Float64()
	}
	return speed * math.Exp(h.luck*h.NormFloat64())
}

// share returns how often, in 1,000 trials, holds is true.
func share(holds func() bool) float64 {
	n := 0
	for range 1000 {
		if holds() {
			n++
		}
	}
	return float64(n) / 1000
}

func TestCriticalValuesMatchWilcoxonsTable(t *testing.T) {
	for n, want := range map[int]int{MinPairs - 1: -1, 6: 0, 7: 2, 8: 3, 10: 8, 15: 25, 20: 52, 30: 137} {
		assert.Equal(t, want, criticalRankSum(n), "%d pairs", n)
	}
}

func TestIntervalHoldsTheTrueRatio95TimesIn100(t *testing.T) {
	for _, pairs := range []int{MinPairs, 20} {
		h := newHost(0.03)
		assert.InDelta(t, 0.96, share(func() bool {
			r := h.compare(pairs, 1.2)
			return r.Low <= 1.2 && 1.2 <= r.High
		}), 0.03, "%d pairs", pairs)
	}
}

// At 2% false alarms, 99 in 100 sets of 20 runs have at most two.
func TestServerRarelyDiffersFromItself(t *testing.T) {
	for _, luck := range []float64{0.005, 0.02, 0.05} {
		h := newHost(luck)
		assert.LessOrEqual(t, share(func() bool {
			r := h.compare(20, 1)
			return r.Above() || r.Inverse().Above()
		}), 0.02, "luck %v", luck)
	}
}

func TestTenPercentSlowdownIsCaught(t *testing.T) {
	h := newHost(0.03)
	assert.Greater(t, share(func() bool { return h.compare(20, 1/1.1).Inverse().Above() }), 0.95)
}

func TestOneRuinedPairDoesNotMoveTheRatio(t *testing.T) {
	a := []float64{11, 22, 33, 44, 55, 66, 77, 1}
	b := []float64{10, 20, 30, 40, 50, 60, 70, 80}
	assert.InDelta(t, 1.1, Ratio(a, b).Estimate, 1e-9)
}

func TestMedianOfOddAndEvenCounts(t *testing.T) {
	assert.Equal(t, 2.0, Median([]float64{9, 1, 2}))
	assert.Equal(t, 2.5, Median([]float64{9, 3, 1, 2}))
}
