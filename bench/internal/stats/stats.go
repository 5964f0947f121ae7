// Package stats turns paired measurements into ratios and quantiles with 95% intervals.
package stats

import (
	"math"
	"slices"
)

// MinPairs is the fewest pairs that can give a 95% interval: five that all
// agree do so by chance once in 16 times.
const MinPairs = 6

// margin is how far from 1 a whole interval must lie to count as a difference.
// Without it, one comparison in twenty of a server with itself finds a winner.
const margin = 1.01

// Interval is an estimate and the range that holds the true value 95
// times in 100.
type Interval struct {
	Estimate float64 `json:"estimate"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
}

// Above reports whether the ratio is clearly greater than 1.
func (i Interval) Above() bool { return i.Low > margin }

// Inverse returns the ratio the other way up.
func (i Interval) Inverse() Interval {
	return Interval{Estimate: 1 / i.Estimate, Low: 1 / i.High, High: 1 / i.Low}
}

// Ratio estimates a over b from at least MinPairs pairs of positive values.
//
// It is the Hodges-Lehmann estimate of the pairs' log ratios, with Wilcoxon's
// signed-rank interval. That asks only that luck favours neither side, which
// shuffling ensures, and a few disturbed pairs cannot drag it far.
func Ratio(a, b []float64) Interval {
	var midpoints []float64
	for i := range a {
		for j := range i + 1 {
			midpoints = append(midpoints, math.Sqrt(a[i]/b[i]*a[j]/b[j]))
		}
	}
	slices.Sort(midpoints)
	cut := criticalRankSum(len(a))
	return Interval{Estimate: Median(midpoints), Low: midpoints[cut], High: midpoints[len(midpoints)-1-cut]}
}

// criticalRankSum returns the largest w such that the ranks 1 to n, each counted
// on the toss of a coin, add up to w or less at most 2.5% of the time.
func criticalRankSum(n int) int {
	chance := make([]float64, n*(n+1)/2+1)
	chance[0] = 1
	for rank := 1; rank <= n; rank++ {
		for sum := rank * (rank + 1) / 2; sum >= 0; sum-- {
			chance[sum] /= 2
			if sum >= rank {
				chance[sum] += chance[sum-rank] / 2
			}
		}
	}
	w := -1
	for tail := chance[0]; tail <= 0.025; tail += chance[w+1] {
		w++
	}
	return w
}

// Per returns amount over base, or 0 if base is 0. JSON cannot hold Inf or NaN.
func Per(amount, base float64) float64 {
	if base == 0 {
		return 0
	}
	return amount / base
}

// Median returns the middle of one or more values.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
