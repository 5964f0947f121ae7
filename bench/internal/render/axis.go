package render

import (
	"math"
	"regexp"
	"slices"
)

// A value outside these is drawn at the edge.
const leastValue, greatestValue = 1e-3, 1e15

// axis runs from its first tick to its last, which are round numbers.
type axis struct {
	ticks []float64
	log   bool
}

// share returns how far along the axis v lies, from 0 to 1.
func (a axis) share(v float64) float64 {
	low, high := a.ticks[0], a.ticks[len(a.ticks)-1]
	v = min(max(v, low), high)
	if a.log {
		return math.Log(v/low) / math.Log(high/low)
	}
	return (v - low) / (high - low)
}

func extent(values []float64) (low, high float64) {
	values = slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return v < leastValue || v > greatestValue })
	if len(values) == 0 {
		return 1e3, 1e6
	}
	return slices.Min(values), slices.Max(values)
}

// rateAxis starts at 0, unless that would crowd the low rates together.
func rateAxis(rates []float64) axis {
	const mostSteps, widestLinear = 6, 50
	low, high := extent(rates)
	if high/low > widestLinear {
		return roundAxis(low, high, mostSteps)
	}
	step := roundAxis(high/mostSteps, high/mostSteps, mostSteps).ticks[1]
	a := axis{ticks: []float64{0}}
	for i := 1.0; (i-1)*step < high; i++ {
		a.ticks = append(a.ticks, i*step)
	}
	return a
}

// logAxis leaves room at both ends for a marker, and for the label of a budget.
func logAxis(values []float64) axis {
	const mostSteps, room = 12, 1.3
	low, high := extent(values)
	return roundAxis(low/room, high*room, mostSteps)
}

// roundAxis returns a logarithmic axis from below low to high or above. Its ticks are 1, 2 and 5
// times the powers of ten or, if those make too many steps, some of the powers alone.
func roundAxis(low, high float64, mostSteps int) axis {
	first := int(math.Floor(math.Log10(low))) - 1
	for decades := 0; ; decades++ {
		multiples := []float64{1}
		if decades == 0 {
			multiples = []float64{1, 2, 5}
		}
		ticks := []float64{0}
		for power := first; ticks[len(ticks)-1] < high; power += max(decades, 1) {
			for _, m := range multiples {
				if tick := m * math.Pow10(power); tick < low {
					ticks[0] = tick
				} else if ticks[len(ticks)-1] < high {
					ticks = append(ticks, tick)
				}
			}
		}
		if len(ticks)-1 <= mostSteps {
			return axis{ticks: ticks, log: true}
		}
	}
}

var trailingZeros = regexp.MustCompile(`\.0+(\D|$)|(\.\d*[1-9])0+(\D|$)`)

// withoutZeros turns "1.00 ms" into "1 ms", for a round number.
func withoutZeros(figure string) string { return trailingZeros.ReplaceAllString(figure, "$1$2$3") }
