//go:build linux

package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/bench/internal/report"
)

var (
	methodDuration = flag.Duration("method.duration", 11*time.Second, "BenchmarkMethod's time for each comparison")
	methodShare    = flag.Float64("method.share", 0.1, "the share of CPU time that BenchmarkMethod's slowed server adds")
)

// shareVariable tells the servers of the role "slowed" how much to burn.
const shareVariable = "RINGBENCH_TEST_SHARE"

// BenchmarkMethod checks on every workload that ringbench finds no difference between two
// equal servers, and catches one that burns more CPU:
//
//	go test ./bench/ringbench -run '^$' -bench Method -benchtime 1x
func BenchmarkMethod(b *testing.B) {
	for _, kind := range allKinds {
		b.Run(string(kind)+"/same", func(b *testing.B) { compare(b, kind, epoll, report.NoDifference, role+"=ringbench") })
		b.Run(string(kind)+"/slowed", func(b *testing.B) {
			compare(b, kind, portable, report.BWins, role+"=slowed", fmt.Sprint(shareVariable, "=", *methodShare))
		})
	}
}

func compare(b *testing.B, kind report.Kind, sideA string, want report.Verdict, env ...string) {
	for b.Loop() {
		cmd := exec.CommandContext(b.Context(), os.Args[0], "-json", "-workload", string(kind), "-a", sideA, "-b", epoll,
			"-duration", methodDuration.String(), "-rounds", "20")
		cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
		out, err := cmd.Output()
		require.NoError(b, err)
		r, err := report.Read(bytes.NewReader(out))
		require.NoError(b, err)
		result := r.Results[0]
		require.NotNil(b, result.Ratio, result.Warnings)
		if tasks := result.TaskRate; kind == report.Tasks { // What is burnt comes out of the tasks' time first.
			require.NotNil(b, tasks)
			assert.Contains(b, []report.Verdict{want, report.NoDifference}, result.Verdict, result.Summary)
			result.Verdict, result.Ratio = tasks.Verdict, &tasks.Ratio
		}
		assert.Equal(b, want, result.Verdict, "A/B is %+v", *result.Ratio)
		b.ReportMetric(result.Ratio.Estimate, "A/B")
		b.ReportMetric(result.Ratio.Low, "low")
		b.ReportMetric(result.Ratio.High, "high")
	}
	b.ReportMetric(0, "ns/op")
}

// slowDown makes a server that is told to be portable run on epoll, and burn CPU. The other
// side's server burns none, but keeps the same watch, so that only the share differs.
func slowDown() {
	i := slices.Index(os.Args, "-backend")
	if i < 0 {
		return // This is the comparison itself.
	}
	share := 0.0
	if os.Args[i+1] == portable {
		share, _ = strconv.ParseFloat(os.Getenv(shareVariable), 64)
	}
	os.Args[i+1] = epoll
	go burn(share)
}

// burn keeps the time that it has spun at a share of the rest of the process's CPU time.
func burn(share float64) {
	runtime.LockOSThread()
	start, burned := cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID), 0.0
	for range time.Tick(2 * time.Millisecond) {
		owed := share*(cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID)-start-burned) - burned
		from := cpuTime(unix.CLOCK_THREAD_CPUTIME_ID)
		now := from
		for now-from < owed {
			now = cpuTime(unix.CLOCK_THREAD_CPUTIME_ID)
		}
		burned += now - from
	}
}

func cpuTime(clock int32) float64 {
	var t unix.Timespec
	_ = unix.ClockGettime(clock, &t) // Both clocks always exist.
	return float64(t.Nano())
}
