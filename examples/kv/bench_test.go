package main

import (
	"errors"
	"os/exec"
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

	names := []string{"redis", "io_uring", "epoll"}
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
		b.ReportMetric(median(rates[i]), name+"-req/cpu-s")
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
