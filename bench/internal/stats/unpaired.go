package stats

import (
	"math"
	"slices"
)

// UnpairedRatio estimates a over b from two samples that were measured apart. Each has at
// least MinPairs positive values.
//
// It is the Hodges-Lehmann estimate for two samples, the median of all ratios of a value
// in a to one in b, with the interval of Mann and Whitney. Whatever moved a whole sample
// is in the estimate, and the interval cannot show it.
func UnpairedRatio(a, b []float64) Interval {
	logs := make([]float64, 0, len(a)*len(b)) // In logarithms the median is the same either way up.
	for _, x := range a {
		for _, y := range b {
			logs = append(logs, math.Log(x/y))
		}
	}
	slices.Sort(logs)
	cut := criticalU(len(a), len(b))
	return Interval{Estimate: math.Exp(Median(logs)), Low: math.Exp(logs[cut]), High: math.Exp(logs[len(logs)-1-cut])}
}

// criticalU returns a u such that, between like samples of n and m values, at most u of
// the n*m ratios are below 1 at most 2.5% of the time. U has lighter tails than the normal
// curve that stands in for it, so the interval errs on the wide side.
func criticalU(n, m int) int {
	const z = 1.96
	mean, deviation := float64(n*m)/2, math.Sqrt(float64(n*m)*float64(n+m+1)/12)
	return int(mean - 0.5 - z*deviation)
}
