package render

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/stats"
)

func tourStop(kind report.Kind, verdict report.Verdict, ratio float64, warnings ...string) report.Result {
	r := comparison()
	r.Workload, r.Verdict, r.Warnings = report.Workload{Kind: kind, Conns: 8}, verdict, warnings
	r.Ratio = &stats.Interval{Estimate: ratio, Low: ratio - 0.05, High: ratio + 0.05}
	return r
}

func TestTourSortsByWinnerAndGivesAWarningOnce(t *testing.T) {
	var out strings.Builder
	require.NoError(t, Tour(&out, &report.Report{
		Results: []report.Result{
			tourStop(report.Echo, report.NoDifference, 1, "The load was busy for 9 s."),
			tourStop(report.HTTP, report.AWins, 1.1),
			tourStop(report.UDP, report.BWins, 0.8, "Some were lost.", "The load was busy for 7 s."),
			tourStop(report.TLS, report.AWins, 1.3),
		},
		Tour: &report.Tour{Skipped: []report.Skipped{{Workload: report.Workload{Kind: report.Relay, Conns: 8}, Reason: "no room"}}},
	}))
	assert.Equal(t, `
  workload          A/B    95% interval         winner
  tls, 8 conns    1.300  1.250 to 1.350     A io_uring
  http, 8 conns   1.100  1.050 to 1.150     A io_uring
  udp, 8 conns    0.800  0.750 to 0.850        B epoll
  echo, 8 conns   1.000  0.950 to 1.050  no difference
  relay, 8 conns      -               -        not run

A/B is requests per second of server CPU: io_uring over epoll.

Not run (relay): no room.

Warning (udp): Some were lost.

Warning (udp, and likewise echo): The load was busy for 7 s.
`, out.String())
}

func TestTourShowsTheGateAndGivesTasksARowOfTheirOwn(t *testing.T) {
	stop := tourStop(report.Tasks, report.NoDifference, 1)
	stop.TaskRate = &report.TaskRate{Ratio: stats.Interval{Estimate: 1.3, Low: 1.2, High: 1.4}, Verdict: report.AWins}
	stop.ApplyGate(0.1)
	var out strings.Builder
	require.NoError(t, Tour(&out, &report.Report{Results: []report.Result{stop}, Tour: &report.Tour{}}))
	assert.Regexp(t, `tasks, 8 conns .* no difference +regressed\n +and its tasks a second +1.300 +1.200 to 1.400 +A io_uring`, out.String())
}

func TestTourOfOneBackEndGivesItsFigures(t *testing.T) {
	alone := comparison()
	alone.Servers, alone.Ratio = alone.Servers[1:], nil
	var out strings.Builder
	require.NoError(t, Tour(&out, &report.Report{Results: []report.Result{alone}, Tour: &report.Tour{}}))
	assert.Regexp(t, `2 loops +87.7k +10.0 µs +epoll\n`, out.String())
}
