package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/stats"
)

// around returns a server whose rounds spread evenly over 2% of centre.
func around(name string, centre float64, rounds int) Server {
	var samples []Sample
	for i := range rounds {
		samples = append(samples, Sample{Requests: 1e5, Seconds: 1, RequestsPerCPUSecond: centre * (0.99 + 0.02*float64(i)/float64(rounds))})
	}
	return NewServer(name, samples)
}

func echoOn(conns int, servers ...Server) Result {
	return Result{Workload: Workload{Kind: Echo, Conns: conns, Size: 64, Pipeline: 1}, Servers: servers}
}

func savedRun(results ...Result) Saved { return Saved{Report: &Report{Results: results}} }

func TestComparisonPairsByWorkloadAndNameNotByPosition(t *testing.T) {
	c := Compare(
		savedRun(echoOn(1, around("io_uring", 200, 6), around("epoll", 100, 6)), echoOn(2, around("epoll", 100, 6))),
		savedRun(echoOn(3, around("epoll", 100, 9)), echoOn(1, around("epoll", 100, 9), around("net", 1, 9), around("io_uring", 160, 9))),
	)
	require.Len(t, c.Pairs, 2)
	assert.Equal(t, "io_uring", c.Pairs[0].Servers[1].Name)
	assert.Equal(t, AWins, c.Pairs[0].Verdict)
	assert.InDelta(t, 1.25, c.Pairs[0].Ratio.Estimate, 0.005)
	assert.Equal(t, NoDifference, c.Pairs[1].Verdict)
	assert.Equal(t, []Unmatched{{echoOn(2).Workload, []string{"epoll"}}}, c.OnlyInA)
	assert.Equal(t, []Unmatched{{echoOn(1).Workload, []string{"net"}}, {echoOn(3).Workload, []string{"epoll"}}}, c.OnlyInB)
	assert.Empty(t, c.Warnings)

	var outcomes []Outcome
	for _, r := range c.ApplyGate(0.05) {
		outcomes = append(outcomes, r.Gate.Outcome)
	}
	assert.Equal(t, []Outcome{Regressed, Passed, Unjudged}, outcomes)
}

func TestSidesOfOneNameArePairedInOrder(t *testing.T) {
	run := savedRun(echoOn(1, around("epoll", 100, 6), around("epoll", 300, 6)))
	c := Compare(run, run)
	require.Len(t, c.Pairs, 2)
	assert.Equal(t, 1.0, c.Pairs[0].Ratio.Estimate)
	assert.Equal(t, 1.0, c.Pairs[1].Ratio.Estimate)
}

func TestServerCommandsMayDifferBetweenTheRuns(t *testing.T) {
	running := func(command string, efficiency float64) Result {
		r := echoOn(1, around("epoll", efficiency, 6))
		r.Workload.Server, r.Warnings = command, []string{"Noisy " + command}
		return r
	}
	c := Compare(savedRun(running("./old", 100), running("./same", 50)), savedRun(running("./same", 50), running("./new", 120)))
	require.Len(t, c.Pairs, 2)
	assert.Equal(t, NoDifference, c.Pairs[0].Verdict)
	assert.Equal(t, BWins, c.Pairs[1].Verdict)
	assert.Equal(t, "./old", c.Pairs[1].Servers[0].Command)
	assert.Equal(t, "./new", c.Pairs[1].Servers[1].Command)
	assert.Equal(t, []string{"In the run of A: Noisy ./old", "In the run of B: Noisy ./new"}, c.Pairs[1].Warnings)
}

func TestComparisonNamesNoWinnerFromTooLittle(t *testing.T) {
	unmeasured, brief, marked := around("x", 10, 6), around("x", 10, 6), echoOn(1, around("x", 10, 6))
	unmeasured.Rounds[0].RequestsPerCPUSecond, brief.Median.Seconds = 0, 1e-4
	marked.TooShort, marked.Warnings = true, []string{"Marked."}
	for warning, b := range map[string]Result{
		"A has 24 and B 1": echoOn(1, around("127.0.0.1:7000", 10, 1)),
		"A has 24 and B 5": echoOn(1, unmeasured),
		"too short":        echoOn(1, brief),
		"Marked.":          marked,
	} {
		c := Compare(savedRun(echoOn(1, around("x", 100, 24))), savedRun(b))
		require.Len(t, c.Pairs, 1)
		assert.Empty(t, c.Pairs[0].Verdict)
		assert.Nil(t, c.Pairs[0].Ratio)
		assert.Contains(t, strings.Join(c.Pairs[0].Warnings, " "), warning)
		assert.Equal(t, Unjudged, c.ApplyGate(0.05)[0].Gate.Outcome)
	}
}

func TestComparisonSaysHowTheMachinesDiffer(t *testing.T) {
	a, b := savedRun(), savedRun()
	a.Machine = Machine{Kernel: "6.1", Arch: "amd64", CPU: "EPYC", CPUs: 2, Go: "go1.26"}
	b.Machine, b.Unfinished = Machine{Kernel: "6.8", Arch: "amd64", CPU: "EPYC", CPUs: 8, Go: "go1.26", WhyNotIOURing: "EPERM"}, "interrupted"
	assert.Equal(t, []string{
		"The machines differ, which may explain any gap: the number of CPUs is 2 in A and 8 in B; the kernel is 6.1 in A and 6.8 in B; " +
			"io_uring is available in A and unavailable in B.",
		"The run of B ended early: interrupted",
	}, Compare(a, b).Warnings)
}

func TestHeldRatesAreComparedOnlyWithinOneBudget(t *testing.T) {
	holding := func(rate, budget float64) Saved {
		r := echoOn(1, around("epoll", 100, 6))
		r.Latency = &Latency{Budget: &Budget{99, budget}, Curves: []Curve{{Name: "epoll", Held: &Held{Rate: rate}, Points: []Point{
			{Rate: rate, Kept: 1, P99: &stats.Interval{Estimate: 2, Low: 1, High: 3}},
			{Rate: 1.1 * rate, Kept: 1, P99: &stats.Interval{Estimate: 20, Low: 19, High: 21}},
		}}}}
		return savedRun(r)
	}
	c := Compare(holding(1000, 10), holding(500, 10))
	assert.Equal(t, AWins, c.Pairs[0].Latency.Verdict)
	assert.Equal(t, Regressed, c.ApplyGate(0.05)[0].Gate.Outcome)

	pair := Compare(holding(1000, 10), holding(500, 5)).Pairs[0]
	assert.Empty(t, pair.Latency.Verdict)
	assert.Nil(t, pair.Latency.Curves[1].Held)
	assert.Contains(t, pair.Warnings[0], "different latency budgets")

	brief := holding(500, 10) // Its rates lasted too little, so its own run judged none.
	brief.Results[0].Latency.Curves[0].Held = nil
	c = Compare(holding(1000, 10), brief)
	assert.Empty(t, c.Pairs[0].Latency.Verdict)
	assert.Contains(t, c.Pairs[0].Warnings[0], "too little to tell")
	assert.Equal(t, Unjudged, c.ApplyGate(0.05)[0].Gate.Outcome)

	pair = Compare(holding(1000, 10), savedRun(echoOn(1, around("epoll", 100, 6)))).Pairs[0]
	assert.Nil(t, pair.Latency)
	assert.Contains(t, pair.Warnings[0], "Only one of the reports has latency")
}
