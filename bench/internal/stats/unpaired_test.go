package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCriticalUMatchesTheTables(t *testing.T) {
	for sizes, want := range map[[2]int]int{{6, 6}: 5, {6, 10}: 11, {10, 10}: 23, {12, 12}: 37, {6, 20}: 27, {20, 20}: 127} {
		assert.Equal(t, want, criticalU(sizes[0], sizes[1]), sizes)
	}
}

// chanceOfU returns the exact distribution of U, the coefficients of a Gaussian binomial.
func chanceOfU(n, m int) []float64 {
	chance := make([]float64, n*m+1)
	chance[0] = 1
	for i := 1; i <= n; i++ {
		for u := n * m; u >= m+i; u-- {
			chance[u] -= chance[u-m-i]
		}
		for u := i; u <= n*m; u++ {
			chance[u] += chance[u-i]
		}
		for u := range chance {
			chance[u] *= float64(i) / float64(m+i)
		}
	}
	return chance
}

func TestUnpairedIntervalIsNeverTooNarrow(t *testing.T) {
	for n := MinPairs; n <= 24; n++ {
		for _, m := range []int{n, n + 1, 2 * n, 100, 1000} {
			tail := 0.0
			for _, chance := range chanceOfU(n, m)[:criticalU(n, m)+1] {
				tail += chance
			}
			assert.InDelta(t, 0.02, tail, 0.005, "%d and %d", n, m)
		}
	}
}

func TestUnpairedIntervalCoversTheTruthWhateverTheOrder(t *testing.T) {
	random, covered := rand.New(rand.NewPCG(1, 2)), 0
	sample := func(n int, centre float64) (values []float64) {
		for range n {
			values = append(values, centre*math.Exp(0.05*random.ExpFloat64()))
		}
		return values
	}
	const trials = 1000
	for range trials {
		a, b := sample(10, 120), sample(24, 100)
		ratio := UnpairedRatio(a, b)
		if ratio.Low <= 1.2 && 1.2 <= ratio.High {
			covered++
		}
		assert.True(t, ratio.Above())
		assert.InEpsilon(t, 1/ratio.Estimate, UnpairedRatio(b, a).Estimate, 1e-12)
		slices.Sort(a)
		assert.Equal(t, ratio, UnpairedRatio(a, b))
	}
	assert.InDelta(t, 0.955*trials, covered, 0.02*trials)
}
