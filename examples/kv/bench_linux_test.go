package main

import (
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
)

// BenchmarkAgainstRedis compares the requests that each server answers in a second
// of its own CPU time, with the servers on one core and the load on another. An
// iteration is a round in which each has a turn, and the figures are medians:
//
//	go test ./examples/kv -run '^$' -bench AgainstRedis -benchtime 15x
func BenchmarkAgainstRedis(b *testing.B) {
	const requests = 20_000 // Of each command, in a turn.
	needTools(b, "redis-benchmark", "taskset")
	backends.Require(b, reactor.IOURing)
	serverCPU, loadCPU := twoCPUs(b)
	b.Setenv("GOMAXPROCS", "1") // As it would be, had the server been pinned from its start.

	servers := []*servetest.Process{
		startRedis(b), servetest.Start(b, reactor.IOURing, "-loops", "1"), servetest.Start(b, reactor.Epoll, "-loops", "1"),
	}
	turn := func(p *servetest.Process) (perCPUSecond float64) {
		before := p.CPU(b)
		runTool(b, p.Addr, "", "taskset", "-c", loadCPU,
			"redis-benchmark", "-t", "set,get", "-c", "128", "-r", "10000", "-n", strconv.Itoa(requests), "-q")
		return 2 * requests / (p.CPU(b) - before).Seconds()
	}
	for _, p := range servers {
		require.NoError(b, exec.Command("taskset", "-a", "-c", "-p", serverCPU, strconv.Itoa(p.PID())).Run())
	}
	compare(b, "req/cpu-s", []string{"redis", "io_uring", "epoll"}, servers, turn)
}

// BenchmarkSyncedSets compares the SETs a second of kv -aof on one loop with those of
// Redis with appendfsync always. A kv with no log shows the most that the client can do.
// The logs are in TMPDIR, which should be on a real disk:
//
//	go test ./examples/kv -run '^$' -bench SyncedSets -benchtime 15x
func BenchmarkSyncedSets(b *testing.B) {
	needTools(b, "redis-benchmark")
	backends.Require(b, reactor.IOURing)
	servers := []*servetest.Process{startRedisWithLog(b, b.TempDir())}
	for _, backend := range []reactor.Backend{reactor.IOURing, reactor.Epoll} {
		servers = append(servers, servetest.Start(b, backend, "-loops", "1", "-aof", logPath(b)))
	}
	servers = append(servers, servetest.Start(b, reactor.IOURing, "-loops", "1"))
	reported := regexp.MustCompile(`"SET","([\d.]+)"`)
	compare(b, "sets/s", []string{"redis", "io_uring", "epoll", "no-log"}, servers, func(p *servetest.Process) float64 {
		out := runTool(b, p.Addr, "", "redis-benchmark", "-t", "set", "-c", "128", "-n", "20000", "--csv")
		match := reported.FindStringSubmatch(out)
		require.NotNil(b, match, out)
		rate, err := strconv.ParseFloat(match[1], 64)
		require.NoError(b, err)
		return rate
	})
}

// compare gives each server a turn in each round. It reports the medians of their rates,
// and of their ratios to the first, which is Redis.
func compare(b *testing.B, unit string, names []string, servers []*servetest.Process, turn func(*servetest.Process) (rate float64)) {
	for _, p := range servers {
		turn(p) // Warms it up.
	}
	rates, ratios := make([][]float64, len(servers)), make([][]float64, len(servers))
	for round := 0; b.Loop(); round++ {
		for n := range servers {
			i := (round + n) % len(servers)
			rates[i] = append(rates[i], turn(servers[i]))
		}
		for i := range servers {
			ratios[i] = append(ratios[i], rates[i][round]/rates[0][round])
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, name := range names {
		b.ReportMetric(median(rates[i]), name+"-"+unit)
		if i > 0 {
			b.ReportMetric(median(ratios[i]), name+"/redis")
		}
	}
}

func twoCPUs(b *testing.B) (first, second string) {
	var allowed unix.CPUSet
	require.NoError(b, unix.SchedGetaffinity(0, &allowed))
	if allowed.Count() < 2 {
		testkit.Unavailable(b, errors.New("the server and the load need a core each"))
	}
	var cpus []string
	for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, strconv.Itoa(cpu))
		}
	}
	return cpus[0], cpus[len(cpus)-1]
}

func median(s []float64) float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }
