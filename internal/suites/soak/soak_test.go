//go:build linux

package soak

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
)

var (
	length = flag.Duration("soak", 0, "how long to soak (default: a smoke test)")
	share  = flag.Float64("soak.cpu", 1.0/3, "the `cores` that a soak's load is paced to")
)

// cycle is the phases that the soak repeats. Half have no switches, since a new
// selector would hide what the old one had leaked.
var cycle = []phase{
	{reactor.IOURing, true}, {reactor.IOURing, false},
	{reactor.Epoll, true}, {reactor.Epoll, false},
}

type phase struct {
	endsOn    reactor.Backend
	switching bool
}

// How much memory may differ between two moments of rest, for pools that have yet
// to fill and pages that the runtime keeps.
const heapSlack, objectSlack, residentSlack = 2 << 20, 2000, 8 << 20

// L14, G12
func TestMixedTrafficEndsFlat(t *testing.T) {
	backends.Require(t, reactor.IOURing)
	testkit.CheckLeaks(t)
	require.Positive(t, *share, "-soak.cpu")
	cycles, each := 2, 50*time.Millisecond
	if *length > 0 {
		cycles = 5
		each = *length / time.Duration(cycles*len(cycle))
	}

	r := newRig(t)
	visitors := r.visitors()
	var rests []footprint
	began := time.Now()
	for range cycles {
		for _, p := range cycle {
			r.run(p, visitors, each)
			require.False(t, t.Failed())
			rests = append(rests, r.rest())
			t.Logf("%6.1fs on %-8v %+v", time.Since(began).Seconds(), p.endsOn, rests[len(rests)-1])
		}
	}
	for _, v := range visitors {
		t.Logf("%8d %s", v.visits.Load(), v.name)
	}
	t.Logf("%.2f cores; %+v", cpuTime().Seconds()/time.Since(began).Seconds(), r.group.Stats().LoopStats)

	for i, p := range cycle {
		first, warm, last := rests[i], rests[len(cycle)+i], rests[len(rests)-len(cycle)+i]
		assert.Equal(t, first.Descriptors, last.Descriptors, "descriptors")
		if *length == 0 { // A smoke test ends while the pools are still filling.
			continue
		}
		assert.LessOrEqual(t, last.Heap, warm.Heap+heapSlack, "heap")
		assert.LessOrEqual(t, last.Objects, warm.Objects+objectSlack, "heap objects")
		// A ring's buffers become resident as traffic touches them. What a ring
		// leaks is still there after the switch to epoll.
		if p.endsOn == reactor.Epoll && !race.Enabled {
			assert.LessOrEqual(t, last.Resident, warm.Resident+residentSlack, "resident memory")
		}
	}
}

// visitor makes one kind of checked traffic, over and over.
type visitor struct {
	name   string
	pause  time.Duration // After each visit. It spares the machine's ports.
	visit  func() error
	visits atomic.Int64
}

// run has every visitor make at least one visit, and go on for d.
func (r *rig) run(p phase, visitors []*visitor, d time.Duration) {
	ctx, stop := context.WithTimeout(r.t.Context(), d)
	defer stop()
	began, spent := time.Now(), cpuTime()
	var all sync.WaitGroup
	for _, v := range visitors {
		all.Go(func() {
			for ok := true; ok; {
				if !assert.NoError(r.t, v.visit(), v.name) {
					stop()
				}
				v.visits.Add(1)
				ahead := time.Duration(float64(cpuTime()-spent) / *share) - time.Since(began)
				ok = sleep(ctx, max(ahead, 0)+rand.N(2*v.pause))
			}
		})
	}
	for p.switching && sleep(ctx, rand.N(min(d/4, time.Second))) {
		r.switchTo(cycle[rand.N(len(cycle))].endsOn)
	}
	if p.switching {
		r.switchTo(p.endsOn)
	}
	all.Wait()
}

func (r *rig) switchTo(b reactor.Backend) {
	_, err := r.group.Rebuild(b).Wait(r.t.Context())
	assert.NoError(r.t, err)
}

func sleep(ctx context.Context, d time.Duration) (goOn bool) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // Only bad arguments fail.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// footprint is what the process holds when nobody is visiting.
type footprint struct {
	Heap, Objects, Resident         uint64
	Descriptors, Goroutines, Timers int
}

// rest waits until only the residents are left, and measures.
func (r *rig) rest() footprint {
	var stats reactor.Stats
	testkit.Eventually(r.t, "connections, output, timers and goroutines are back to where they began", func() bool {
		stats = r.group.Stats()
		return stats.Connections == r.connections && stats.QueuedOutput == 0 &&
			stats.Timers == r.timers && runtime.NumGoroutine() <= r.goroutines
	})
	runtime.GC() // It takes two collections to empty a sync.Pool.
	debug.FreeOSMemory()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	statm, err := os.ReadFile("/proc/self/statm")
	require.NoError(r.t, err)
	var mapped, resident uint64
	_, err = fmt.Sscan(string(statm), &mapped, &resident)
	require.NoError(r.t, err)
	return footprint{
		heap.HeapAlloc, heap.HeapObjects, resident * uint64(os.Getpagesize()),
		len(testkit.Descriptors(r.t)), runtime.NumGoroutine(), stats.Timers,
	}
}
