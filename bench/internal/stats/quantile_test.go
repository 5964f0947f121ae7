package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestQuantileNeedsTenValuesBeyondIt(t *testing.T) {
	for q, fewest := range map[float64]float64{0.5: 20, 0.99: 1000, 0.999: 10000} {
		rounds := slices.Repeat([]Distribution{{{7, 1}}}, MinPairs)
		rounds[0] = Distribution{{7, fewest - MinPairs}}
		assert.Nil(t, Quantile(rounds, q), q)
		assert.Equal(t, &Interval{7, 7, 7}, Quantile(append(rounds, Distribution{{7, 1}}), q), q)
	}
	assert.Nil(t, Quantile(make([]Distribution, MinPairs), 0.5))
}

func TestStallInOneRoundShowsInTheQuantileAndWidensItsInterval(t *testing.T) {
	rounds := slices.Repeat([]Distribution{{{1, 1000}}}, 10)
	rounds[3] = Distribution{{1, 200}, {20, 600}, {50, 100}, {100, 100}}
	assert.Equal(t, &Interval{Estimate: 50, Low: 1, High: 100}, Quantile(rounds, 0.99))
	assert.Equal(t, &Interval{1, 1, 1}, Quantile(rounds, 0.5))
	assert.Equal(t, 20.0, Quantile(slices.Repeat(rounds[3:4], 10), 0.5).Low, "a stall in every round is no accident")
}

// Values are exponential, and in the second case some rounds are twice as slow as the others.
func TestQuantileIntervalCoversTheTruth(t *testing.T) {
	for _, c := range []struct {
		scales []float64
		p99    float64
	}{
		{[]float64{1}, math.Log(100)},
		{[]float64{1, 2}, -2 * math.Log((math.Sqrt(1.08)-1)/2)},
	} {
		random, covered := rand.New(rand.NewPCG(1, 2)), 0
		var widths []float64
		const trials = 200
		for range trials {
			rounds := make([]Distribution, 10)
			for i := range rounds {
				scale := c.scales[random.IntN(len(c.scales))]
				for range 300 {
					rounds[i] = append(rounds[i], Bin{scale * random.ExpFloat64(), 1})
				}
				rounds[i] = Pool(rounds[i : i+1])
			}
			i := Quantile(rounds, 0.99)
			widths = append(widths, i.High/i.Low)
			if i.Low <= c.p99 && c.p99 <= i.High {
				covered++
			}
		}
		assert.GreaterOrEqual(t, covered, trials*92/100, c.scales)
		assert.Less(t, Median(widths), 2.5)
	}
}

func TestStudentTMatchesTheTables(t *testing.T) {
	for degrees, want := range map[float64]float64{5: 2.5706, 9: 2.2622, 23: 2.0687, 999: 1.9623} {
		assert.InEpsilon(t, want, studentT(degrees), 0.002)
	}
}
