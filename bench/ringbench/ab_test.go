//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/internal/testkit"
)

const (
	brief       = " -rounds 6 -duration 60ms -conns 4"
	judged      = " -rounds 6 -duration 720ms -conns 4" // Long enough for a verdict, even on a busy machine.
	withoutRing = role + `=container exec "$ringbench" `
	onEpoll     = " -a epoll -b epoll"
	ownServer   = ` -server '"$ringbench" serve -loops {loops} -addr {addr}; true'` // A grandchild.
)

func TestDefaultCommandComparesBothBackEnds(t *testing.T) {
	t.Parallel()
	needIOURing(t)
	r := run(t, 0, "-json"+judged).report()
	require.Len(t, r.Results, 1)
	result := r.Results[0]
	assert.Contains(t, []report.Verdict{"a", "b", "no difference"}, r.Verdict)
	assert.IsNonDecreasing(t, []float64{result.Ratio.Low, result.Ratio.Estimate, result.Ratio.High})
	for i, name := range []string{"io_uring", "epoll"} {
		s := result.Servers[i]
		assert.Equal(t, name, s.Name)
		assert.Len(t, s.Rounds, 6)
		m := s.Median
		assert.Positive(t, min(m.RequestsPerSecond, m.CPUPerRequest, m.P50, m.SelectorCallsPerRequest, m.Memory, m.ServerBusy, m.LoadBusy), "%+v", m)
		assert.IsNonDecreasing(t, []float64{m.P50, m.P99, m.P999})
	}
}

func TestListsMakeASweepAndPipedOutputIsPlain(t *testing.T) {
	t.Parallel()
	in := run(t, 0, "ab -workload churn,tasks -size 1k"+onEpoll+judged)
	for _, want := range []string{"\nchurn, 4 conns x 1 KiB\n", "\ntasks, 4 conns x 1 KiB\n", "tasks per second", "█", "95% interval", "winner"} {
		assert.Contains(t, in.stdout.String(), want)
	}
	assert.Empty(t, in.stderr.String())
}

func TestOwnServerUnderOwnLoad(t *testing.T) {
	t.Parallel()
	needIOURing(t)
	load := ` -load 'test {host}:{port} = {addr} && echo 300 requests completed in && echo 45 requests in'`
	result := run(t, 0, "-json -rounds 6"+ownServer+load).report().Results[0]
	assert.Equal(t, 345.0, result.Servers[0].Median.Requests)
	assert.NotContains(t, strings.Join(result.Warnings, ""), "RINGLOOP_BACKEND")
}

func TestWarnsOfAServerThatIgnoresTheChoiceAndALoadThatGivesNoCount(t *testing.T) {
	t.Parallel()
	needIOURing(t)
	in := run(t, 0, `-benchstat -rounds 6 -server '"$ringbench" serve -backend epoll -addr 127.0.0.1:0' -load true`)
	assert.Contains(t, in.stderr.String(), "ignore RINGLOOP_BACKEND=io_uring")
	assert.Contains(t, in.stderr.String(), "no request count")
	assert.Equal(t, 6, strings.Count(in.stdout.String(), "\nBenchmarkCommand/loops=1/backend=epoll 1 "))
}

func TestWithoutIOURingItSaysWhyAndMeasuresEpoll(t *testing.T) {
	t.Parallel()
	in := run(t, 0, withoutRing+"-json"+brief)
	assert.Contains(t, in.stderr.String(), "operation not permitted")
	r := in.report()
	assert.Empty(t, r.Verdict)
	assert.Contains(t, r.Machine.WhyNotIOURing, "operation not permitted")
	require.Len(t, r.Results[0].Servers, 1)
	assert.Equal(t, "epoll", r.Results[0].Servers[0].Name)

	assert.Contains(t, run(t, 1, withoutRing+"-a io_uring").stderr.String(), "operation not permitted")
	assert.Contains(t, run(t, 1, withoutRing+"doctor").stdout.String(), "does not work here")
}

func TestServersTakeRoundsAloneWhenDescriptorsAreShort(t *testing.T) {
	t.Parallel()
	run(t, 0, `ulimit -n 128; exec "$ringbench" -rounds 6 -duration 60ms -conns 60`+onEpoll)
	assert.Contains(t, run(t, 2, `ulimit -n 128; exec "$ringbench" -conns 4,200`).stderr.String(), "too few file descriptors: 200 connections")
}

func TestFlagsForLatencyProgramsAndTheGateAreChecked(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"-rates 0":                            "want requests a second",
		"-rates 10,NaN":                       "want requests a second",
		"-rates 1" + strings.Repeat(",1", 32): "at most 32 rates",
		"-budget p95=1ms":                     "want p50, p99 or p99.9",
		"-budget 0s":                          "a positive time",
		"-latency -rounds 101":                "at most 100 for latency",
		"-latency -load true":                 "-load sets its own rate",
		"-latency -workload echo,file":        "file cannot run at a fixed rate",
		"-max-regression 5":                   "such as 5%",
		"-server-a x -server-b ''":            "-server-b is empty",
		"-server x -server-a y -server-b z":   "no side left",
		"-server-b x -workload tasks":         "needs the built-in server",
	} {
		assert.Contains(t, run(t, 2, line+onEpoll).stderr.String(), want)
	}
}

func TestFailingChildIsExplained(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]string{
		`-server 'echo no config >&2; exit 3'`:            "server died before it listened: exit status 3; its output ended with:\n\tno config",
		`-server '` + role + `=liar "$ringbench" {addr}'`: "wrong echo: byte 0 .*does not echo needs -load",
		`-load 'echo no such test; exit 4'`:               "the load command failed: exit status 4; its output ended with:\n\tno such test",
		`-load 'echo 0 requests in 1s'`:                   "completed no requests",
	} {
		assert.Regexp(t, want, run(t, 1, flags+onEpoll).stderr.String())
	}
}

// underWay starts a long comparison, and returns once both servers are up.
func underWay(t *testing.T, flags string) *invocation {
	in := command(t, "-conns 4 -rounds 100 -duration 200s"+onEpoll+flags)
	require.NoError(t, in.Start())
	testkit.Eventually(t, "both servers run", func() bool { return len(in.processes("serve")) == 2 })
	return in
}

func TestServerThatDiesIsReported(t *testing.T) {
	t.Parallel()
	in := underWay(t, "")
	testkit.Eventually(t, "ringbench gives up", func() bool {
		for _, dir := range in.processes("serve") {
			pid, err := strconv.Atoi(filepath.Base(dir))
			require.NoError(t, err)
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may have gone already.
		}
		return len(in.processes("")) == 0
	})
	in.ends(1)
	assert.Regexp(t, "the epoll server died.*: signal: killed", in.stderr.String())
}

func TestNoChildOutlivesAnInterruptOrAKill(t *testing.T) {
	for signal, code := range map[os.Signal]int{os.Interrupt: 130, os.Kill: -1} {
		for name, flags := range map[string]string{"built-in server": "", "own server": ownServer} {
			t.Run(signal.String()+" with "+name, func(t *testing.T) {
				t.Parallel()
				in := underWay(t, flags)
				require.NoError(t, in.Process.Signal(signal))
				in.ends(code)
			})
		}
	}
}

func TestOwnServerMayKeepToOnePort(t *testing.T) {
	t.Parallel()
	needIOURing(t)
	run(t, 0, `-server '"$ringbench" serve -addr `+reservedAddr(t)+`'`+brief)
}
