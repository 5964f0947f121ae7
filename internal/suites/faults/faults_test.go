package faults

import (
	"flag"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/testkit"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first schedule")
	seeds     = flag.Uint64("seeds", map[bool]uint64{false: 2000, true: 200}[race.Enabled], "how many schedules to run")
	stride    = flag.Uint64("stride", 1, "the step from one seed to the next")
)

const (
	maxFailures = 3
	traceTail   = 25
)

func TestSchedules(t *testing.T) {
	testkit.CheckLeaks(t)
	tape, seen, failures := newTape(t), make(map[string]int), 0
	for i := uint64(0); i < *seeds && failures < maxFailures; i++ {
		seed := *firstSeed + i**stride
		w := run(t, tape, seed, *seeds == 1)
		for what := range w.seen {
			seen[what]++
		}
		if *seeds == 1 {
			t.Log(strings.Join(w.trace, "\n"))
		}
		if w.failure != "" {
			failures++
			trace := run(t, tape, seed, true).trace
			t.Errorf("seed %d: %s\nreplay: go test ./internal/suites/faults -seed %[1]d -seeds 1 -v\n%[3]s",
				seed, w.failure, strings.Join(trace[max(len(trace)-traceTail, 0):], "\n"))
		}
	}
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%6d schedules reached: %s", seen[what], what)
	}
	if *seeds >= 2000 && *stride == 1 && !t.Failed() {
		for _, what := range landmarks {
			assert.Contains(t, slices.Collect(maps.Keys(seen)), what, "the schedules have lost their reach")
		}
	}
}

// landmarks are states that any two thousand schedules should reach.
var landmarks = []string{
	"closed: orderly", "closed: abort", "closed: panic", "closed: reset", "closed: timeout", "closed: cut short",
	"closed: input full", "closed: output full", "closed: unsettled", "closed: shutdown timeout",
	"OnEOF", "OnDrain", "OnShutdown", "dial succeeded", "dial failed", "rebuild succeeded", "rebuild failed",
	"out of descriptors", "late answer", "loop died", "whole stream delivered", "pushed back on a paused peer",
	"whole stream delivered over TLS", "StartTLS succeeded", "sender had to wait", "input left after a reset",
	"the kernel finished a stream", "closed: over budget",

	"udp closed: orderly", "udp closed: panic", "udp closed: timeout", "udp closed: unsettled", "udp closed: shutdown timeout",
	"udp OnDrain", "udp OnShutdown", "udp Do", "udp panic", "udp dial succeeded", "udp truncated", "udp merged",
	"udp send buffer full", "udp short batch", "udp ICMP error", "udp ICMP error without details",
	"udp refused by the kernel", "udp Handle refused", "udp sender had to wait",
	"udp run sent", "udp run refused", "udp share used up",
}

func TestSeedReplaysItsSchedule(t *testing.T) {
	tape := newTape(t)
	for seed := range min(*seeds/10, 100) {
		first, second := run(t, tape, seed, true), run(t, tape, seed, true)
		if !first.concurrent {
			require.Equal(t, first.trace, second.trace, "seed %d", seed)
		}
	}
}

// run plays a schedule in a bubble, where it can wait until the goroutines that the
// library starts are at rest, and where one that is left over causes a panic.
func run(t *testing.T, tape *tape, seed uint64, traced bool) *world {
	w, over := newWorld(tape, seed, traced), make(chan struct{})
	contain := func() {
		if v := recover(); v != nil {
			w.fail("panic: %v\n%s", v, debug.Stack())
		}
	}
	go func() {
		defer close(over)
		defer contain()
		synctest.Test(t, func(*testing.T) {
			var loop sync.WaitGroup
			loop.Go(func() { // A handler may end this goroutine.
				defer contain()
				defer w.conclude()
				defer contain()
				w.play()
			})
			loop.Wait()
		})
	}()
	limit := time.NewTimer(testkit.WaitLimit)
	defer limit.Stop()
	select {
	case <-over:
	case <-limit.C:
		t.Fatalf("seed %d hangs", seed)
	}
	return w
}

func (w *world) logf(format string, args ...any) {
	if w.traced && w.failure == "" {
		w.trace = append(w.trace, fmt.Sprintf("%12v ", w.elapsed())+fmt.Sprintf(format, args...))
	}
}

// fail records the first failure. It cannot panic, which the loop would recover from.
func (w *world) fail(format string, args ...any) {
	if w.failure == "" {
		w.failure = fmt.Sprintf(format, args...)
	}
}
