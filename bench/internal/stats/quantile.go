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

// Pool joins distributions into one.
func Pool(parts []Distribution) Distribution {
	pooled := slices.Concat(parts...)
	slices.SortFunc(pooled, func(a, b Bin) int { return cmp.Compare(a.Value, b.Value) })
	merged := pooled[:0]
	for _, bin := range pooled {
		if last := len(merged) - 1; last >= 0 && merged[last].Value == bin.Value {
			merged[last].Count += bin.Count
		} else {
			merged = append(merged, bin)
		}
	}
	return merged
}

// Count returns how many values were seen.
func (d Distribution) Count() (count float64) {
	for _, bin := range d {
		count += bin.Count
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
// rounds escape. Slow requests come in runs, so the interval rests on how the share of values
// above a threshold varies between rounds. Its top is Woodruff's: the error of that share at
// the estimate, read back through the distribution. Its bottom is the least threshold whose
// share is not significantly over 1-q, so that one ruined round cannot raise it.
func Quantile(rounds []Distribution, q float64) *Interval {
	pooled := Pool(rounds)
	if pooled.Count() < math.Round(fewestBeyond/(1-q)) {
		return nil
	}
	i, tails := Interval{Estimate: pooled.Quantile(q), Low: math.Inf(1)}, newTails(rounds)
	for _, bin := range pooled {
		share, reach := tails.above(bin.Value, q)
		if share-reach <= 1-q || bin.Value == i.Estimate {
			i.Low = min(i.Low, bin.Value)
		}
		if bin.Value == i.Estimate {
			i.High = pooled.Quantile(q + reach)
			break
		}
	}
	return &i
}

// tail is what is left of a round above a rising threshold.
type tail struct {
	bins        Distribution
	left, whole float64
}

type tails []tail

func newTails(rounds []Distribution) (ts tails) {
	for _, round := range rounds {
		ts = append(ts, tail{round, round.Count(), round.Count()})
	}
	return ts
}

// above raises the threshold, and returns the share of all values above it, and half the width of
// that share's 95% interval. It is never narrower than for independent values at the quantile q.
func (ts tails) above(threshold, q float64) (share, reach float64) {
	var left, total, squares float64
	for i := range ts {
		t := &ts[i]
		for ; len(t.bins) > 0 && t.bins[0].Value <= threshold; t.bins = t.bins[1:] {
			t.left -= t.bins[0].Count
		}
		left, total = left+t.left, total+t.whole
	}
	share = left / total
	for _, t := range ts {
		excess := t.left - share*t.whole
		squares += excess * excess
	}
	n := float64(len(ts))
	variance := max(squares*n/(n-1)/(total*total), q*(1-q)/total)
	return share, studentT(n-1) * math.Sqrt(variance)
}

// studentT returns the 97.5th percentile of Student's t, by Fisher's series about the normal one.
// From 5 degrees of freedom on, it is right to 0.2%.
func studentT(degrees float64) float64 {
	return 1.95996 + (2.37227+(2.8225+2.55585/degrees)/degrees)/degrees
}
