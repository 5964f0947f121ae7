package report

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRunThatMeasuredTooLittleNamesNoWinner(t *testing.T) {
	echo, file := Workload{Kind: Echo, Conns: 256, Pipeline: 2}, Workload{Kind: File, Loops: 2, Pipeline: 64}
	for _, c := range []struct {
		w                 Workload
		seconds, requests float64
		want              string
	}{
		{echo, 0.0099, 5000, "a round of y lasted 9.9ms, and needs 10ms. Raise -duration"},
		{echo, 5, 1023, "a round of y had 1023 requests, and needs 1024"},
		{file, 5, 255, "needs 256"},
		{Workload{Kind: Command}, 5, 90, "took 900µs of its CPU time, and needs 1ms. Have the -load command"},
		{echo, 0.01, 1024, ""},
		{Workload{Kind: Command}, 5, 100, ""},
	} {
		r := Result{Workload: c.w, Servers: []Server{
			NewServer("x", slices.Repeat([]Sample{{Seconds: 1, Requests: 1e6, RequestsPerCPUSecond: 2e5}}, 6)),
			NewServer("y", slices.Repeat([]Sample{{Seconds: c.seconds, Requests: c.requests, RequestsPerCPUSecond: 1e5}}, 6)),
		}}
		r.WarnIfTooShort()
		r.Judge()
		if c.want == "" {
			assert.Equal(t, AWins, r.Verdict)
			assert.False(t, r.TooShort)
			continue
		}
		require.Len(t, r.Warnings, 1)
		assert.Contains(t, r.Warnings[0], c.want)
		assert.Equal(t, Result{Workload: c.w, Servers: r.Servers, Warnings: r.Warnings, TooShort: true}, r)
	}
}
