package report

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func serverAt(name string, efficiency ...float64) Server {
	var rounds []Sample
	for _, e := range efficiency {
		rounds = append(rounds, Sample{Seconds: 1, RequestsPerCPUSecond: e})
	}
	return NewServer(name, rounds)
}

func TestVerdictNamesTheCheaperSide(t *testing.T) {
	steady := serverAt("epoll", 100, 100, 100, 100, 100, 100)
	for _, c := range []struct {
		a       Server
		verdict Verdict
		summary string
	}{
		{serverAt("x", 109, 110, 110, 110, 110, 111), AWins, "A (x) wins: it serves 10.0% more"},
		{serverAt("x", 79, 80, 80, 80, 80, 81), BWins, "B (epoll) wins: it serves 25.0% more"},
		{serverAt("x", 100.4, 100.5, 100.5, 100.5, 100.5, 100.6), NoDifference, "more than 1% ahead"},
		{serverAt("x", 95, 120, 104, 110, 99, 115), NoDifference, "up to 20% could hide in the noise"},
	} {
		r := Result{Servers: []Server{c.a, steady}}
		r.Judge()
		assert.Equal(t, c.verdict, r.Verdict)
		assert.Contains(t, r.Summary, c.summary)
	}
}

// On a busy machine, a short load can end before the server is scheduled at all.
func TestRoundsWithoutServerCPUTimeAreLeftOut(t *testing.T) {
	serverUsing := func(name string, cpu ...time.Duration) Server {
		var rounds []Sample
		for _, used := range cpu {
			s := Sample{Requests: 100, Seconds: 1}
			s.SetServerCPU(used*time.Second, 1)
			rounds = append(rounds, s)
		}
		return NewServer(name, rounds)
	}
	for name, c := range map[string]struct {
		a, b    []time.Duration
		verdict Verdict
	}{
		"enough pairs left": {[]time.Duration{0, 1, 1, 1, 1, 1, 1, 1}, []time.Duration{2, 0, 2, 2, 2, 2, 2, 2}, AWins},
		"too few left":      {[]time.Duration{0, 0, 0, 0, 1, 1}, []time.Duration{0, 2, 2, 2, 2, 2}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			result := Result{Servers: []Server{serverUsing("x", c.a...), serverUsing("y", c.b...)}}
			result.WarnIfUnmeasured()
			result.Judge()
			r := New()
			r.Add(result)
			var saved bytes.Buffer
			require.NoError(t, r.Write(&saved))
			r, err := Read(&saved)
			require.NoError(t, err)

			result = r.Results[0]
			assert.Equal(t, c.verdict, r.Verdict)
			assert.Equal(t, 100.0, result.Servers[0].Median.RequestsPerCPUSecond)
			assert.Contains(t, result.Warnings[0], "x server used no CPU time")
			if c.verdict == "" {
				assert.Nil(t, result.Ratio)
				assert.Contains(t, result.Warnings[2], "no verdict")
			} else {
				assert.Equal(t, 2.0, result.Ratio.Estimate)
			}
		})
	}
}

func TestEmptySampleHasFiniteFigures(t *testing.T) {
	var s Sample
	s.SetServerCPU(time.Second, 1)
	assert.Zero(t, s)
}

func TestOnlyASingleWorkloadHasATopLevelVerdict(t *testing.T) {
	r := New()
	r.Add(Result{Verdict: BWins})
	assert.Equal(t, BWins, r.Verdict)
	r.CutShort("interrupted")
	assert.Empty(t, r.Verdict)
	r.Add(Result{Verdict: BWins})
	assert.Empty(t, r.Verdict)
}

func TestLoadIsBlamedOnlyWhenTheServerWaitedForIt(t *testing.T) {
	for sample, warnings := range map[Sample]int{
		{ServerBusy: 0.70, LoadBusy: 0.99}: 1,
		{ServerBusy: 0.98, LoadBusy: 0.99}: 0,
		{ServerBusy: 0.99, LoadBusy: 0.60}: 0,
		{ServerBusy: 0.50, LoadBusy: 0.50}: 0, // One connection: each waits for the other.
	} {
		r := Result{Servers: []Server{NewServer("epoll", []Sample{sample})}}
		r.WarnIfLoadBound()
		assert.Len(t, r.Warnings, warnings, "%+v", sample)
	}
}
