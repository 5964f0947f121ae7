package render

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/stats"
)

func comparison() report.Result {
	server := func(name string, s report.Sample) report.Server { return report.NewServer(name, []report.Sample{s, s}) }
	return report.Result{
		Workload:   report.Workload{Kind: report.Echo, Conns: 256, Size: 16 << 10, Pipeline: 1, Loops: 2},
		ServerCPUs: []int{0, 1},
		LoadCPUs:   []int{2},
		Servers: []report.Server{
			server("io_uring", report.Sample{Requests: 9, RequestsPerSecond: 999_700, RequestsPerCPUSecond: 200e3, CPUPerRequest: 5000, SelectorCallsPerRequest: 0.0125}),
			server("epoll", report.Sample{Requests: 8, RequestsPerSecond: 87_650, RequestsPerCPUSecond: 100e3, CPUPerRequest: 10_000, Memory: 9 << 20}),
		},
		Ratio:    &stats.Interval{Estimate: 2, Low: 1.9, High: 2.1},
		Summary:  "A wins.",
		Warnings: []string{strings.Repeat("careful ", 10)},
	}
}

func TestTableAlignsWhatWasMeasuredAndLeavesOutTheRest(t *testing.T) {
	var out strings.Builder
	require.NoError(t, Table(&out, comparison()))
	assert.Equal(t, `
echo, 256 conns x 16 KiB, 2 loops
medians of 2 rounds; server on CPU 0,1, load on CPU 2

              req/s  CPU/req  calls/req    memory
  A io_uring  1.00M  5.00 µs     0.0125         -
  B epoll     87.7k  10.0 µs          -  9.00 MiB

  requests per second of server CPU
  A io_uring  ████████████████████████████████████████  200k
  B epoll     ████████████████████                      100k

A/B = 2.000 (95% interval 1.900 to 2.100)
A wins.

Warning: careful careful careful careful careful careful careful careful careful
careful
`, out.String())
}

func TestBenchstatKeepsTheSidesOfOneBackEndApart(t *testing.T) {
	result := comparison()
	result.Servers[0].Name = "epoll"
	var out strings.Builder
	require.NoError(t, Benchstat(&out, &report.Report{Results: []report.Result{result}}))
	const name = "BenchmarkEcho/conns=256/size=16384/pipeline=1/loops=2/backend=epoll"
	assert.Equal(t, 2, strings.Count(out.String(), name+" 9 999700 req/s 5000 cpu-ns/op 0.0125 selector-calls/op\n"))
	assert.Equal(t, 2, strings.Count(out.String(), name+"#2 8 87650 req/s 10000 cpu-ns/op 9437184 resident-B\n"))
}
