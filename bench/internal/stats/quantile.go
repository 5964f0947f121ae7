package stats

import (
	"cmp"
	"math"
	"slices"
)

// fewestBeyond is how many values must lie above a quantile for it to be more than an anecdote.
const fewestBeyond = 10

// Distribution is a histogram, by rising value.
type Distribution []Bin

// Bin says how often a value was seen.
type Bin struct{ Value, Count float64 }

// Count returns how many values were seen.
func (d Distribution) Count() float64 { return d.above(math.Inf(-1)) }

func (d Distribution) above(value float64) (count float64) {
	for _, bin := range d {
		if bin.Value > value {
			count += bin.Count
		}
	}
	return count
}

// Quantile returns the least value that the share q of the values does not exceed, or 0 if there are none.
func (d Distribution) Quantile(q float64) (value float64) {
	wanted, seen := q*d.Count(), 0.0
	for _, bin := range d {
		value, seen = bin.Value, seen+bin.Count
		if seen >= wanted {
			break
		}
	}
	return value
}

// Quantile estimates the quantile q of all the values of at least MinPairs rounds. It returns
// nil if too few lie beyond it.
//
// The values are pooled, as a median of the rounds' quantiles would hide a stall that most
// rounds escape. The interval is Woodruff's: one for the share of values above the estimate,
// read back through the distribution. Slow requests come in runs, so the error of that share
// is taken from how it varies between rounds, and is never less than that of independent values.
func Quantile(rounds []Distribution, q float64) *Interval {
	pooled := slices.Concat(rounds...)
	slices.SortFunc(pooled, func(a, b Bin) int { return cmp.Compare(a.Value, b.Value) })
	total, n := pooled.Count(), float64(len(rounds))
	if total < math.Round(fewestBeyond/(1-q)) {
		return nil
	}
	estimate := pooled.Quantile(q)
	share, squares := pooled.above(estimate)/total, 0.0
	for _, round := range rounds {
		excess := round.above(estimate) - share*round.Count()
		squares += excess * excess
	}
	variance := max(squares*n/(n-1)/(total*total), q*(1-q)/total)
	reach := studentT(n-1) * math.Sqrt(variance)
	return &Interval{Estimate: estimate, Low: pooled.Quantile(q - reach), High: pooled.Quantile(q + reach)}
}

// studentT returns the 97.5th percentile of Student's t, by Fisher's series about the normal one.
// From 5 degrees of freedom on, it is right to 0.2%.
func studentT(degrees float64) float64 {
	return 1.95996 + (2.37227+(2.8225+2.55585/degrees)/degrees)/degrees
}
