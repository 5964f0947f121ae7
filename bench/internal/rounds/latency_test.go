//go:build linux

package rounds

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRatesSpanEachServersSaturation(t *testing.T) {
	alike := []float64{12000, 31000, 49000, 68000, 86000, 99000, 110000, 120000, 140000, 170000}
	assert.Equal(t, alike, ratesUpTo([]float64{110e3, 123456}))

	apart := ratesUpTo([]float64{123456, 1000})
	assert.Subset(t, apart, append(alike, 100, 900, 1400))
	assert.LessOrEqual(t, len(apart), maxRates)

	assert.Equal(t, 1.0, slices.Min(ratesUpTo([]float64{0})), "a rate of 0 would be a closed loop")
}

func TestWarmUpsEndAtEveryPhaseOfASlot(t *testing.T) {
	const slot = 100 * time.Millisecond
	tenths := map[time.Duration]bool{}
	for range 1000 {
		d := staggered(slot)
		assert.InDelta(t, slot, d, float64(slot/2))
		tenths[d%slot/(slot/10)] = true
	}
	assert.Len(t, tenths, 10)
	assert.Zero(t, staggered(0))
}
