//go:build linux

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/report"
)

func TestBudgetNamesItsPercentileOrMeansP99(t *testing.T) {
	for text, want := range map[string]report.Budget{"2ms": {Percentile: 99, Nanoseconds: 2e6}, "p99.9=1.5s": {Percentile: 99.9, Nanoseconds: 1.5e9}} {
		got, err := parseBudget(text)
		require.NoError(t, err)
		assert.Equal(t, want, *got)
	}
}

func TestEveryRequestThatWasDueIsInThePercentiles(t *testing.T) {
	t.Parallel()
	// One server has 18 slots of 30 ms, and 27 ms of each are measured.
	result := run(t, 0, withoutRing+"-json -rates 100M,1k,1000 -budget p50=1h -conns 4 -rounds 6 -duration 720ms"+ownServer).report().Results[0]
	require.Len(t, result.Latency.Curves, 1)
	curve := result.Latency.Curves[0]
	require.Len(t, curve.Points, 2)
	light, flood := curve.Points[0], curve.Points[1]
	assert.Equal(t, 1000.0, light.Rate)
	assert.InDelta(t, 6*27, light.Requests, 6)
	assert.IsNonDecreasing(t, []float64{1, light.P50.Low, light.P50.Estimate, light.P50.High})
	assert.Nil(t, light.P99, "too few requests")

	assert.InDelta(t, 6*27e5, flood.Requests, 6)
	assert.Greater(t, flood.Unsent, flood.Requests*0.9)
	assert.GreaterOrEqual(t, flood.P99.Estimate, 27e6)
	assert.NotEmpty(t, flood.GaveOut)
	if !result.TooShort {
		assert.Less(t, curve.Held.Rate, flood.Rate)
	}
}

func TestRatesAreFoundAndAShortRunJudgesNothing(t *testing.T) {
	t.Parallel()
	r := run(t, 4, "-json -budget 1s -max-regression 5% -conns 4 -rounds 6 -duration 1ns"+onEpoll).report()
	result := r.Results[0]
	assert.True(t, result.TooShort)
	assert.Empty(t, r.Verdict+result.Verdict+result.Latency.Verdict)
	assert.Empty(t, result.Summary+result.Latency.Summary)
	assert.Nil(t, result.Ratio)
	assert.Equal(t, report.Unjudged, result.Gate.Outcome)
	for i, curve := range result.Latency.Curves {
		assert.Nil(t, curve.Held)
		saturation := result.Servers[i].Median.RequestsPerSecond
		assert.Less(t, curve.Points[0].Rate, saturation/2)
		assert.Greater(t, curve.Points[len(curve.Points)-1].Rate, saturation)
	}
}
