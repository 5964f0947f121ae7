package render

import (
	"math"
	"strconv"
)

// digits gives v to three significant digits, or whole if it has more.
func digits(v float64) string {
	if v <= 0 {
		return "0"
	}
	if v < 1e-9 || v > 1e18 {
		return strconv.FormatFloat(v, 'g', 3, 64)
	}
	return strconv.FormatFloat(v, 'f', max(0, 2-int(math.Floor(math.Log10(v*1.0005)))), 64)
}

// scaled gives v in the first of units, each step times the last, that fits it.
func scaled(step float64, units ...string) func(v float64) string {
	return func(v float64) string {
		i := 0
		for ; v >= 999.5 && i < len(units)-1; i++ {
			v /= step
		}
		return digits(v) + units[i]
	}
}

var (
	// Amount gives the like of "153k".
	Amount = scaled(1000, "", "k", "M", "G")

	nanoseconds = scaled(1000, " ns", " µs", " ms", " s")
	byteCount   = scaled(1024, " B", " KiB", " MiB", " GiB")
)
