package reactor_test

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// BenchmarkBesideBusyLoops measures how late an ordinary goroutine wakes from a
// sleep while every P has a loop that never runs out of tasks.
func BenchmarkBesideBusyLoops(b *testing.B) {
	oversleep := func() time.Duration {
		const nap = 300 * time.Microsecond
		start := time.Now()
		time.Sleep(nap)
		return time.Since(start) - nap
	}
	looptest.Bench(b, reactor.Config{}, func(b *testing.B, g *reactor.Group) {
		for _, l := range g.Loops() {
			var again func()
			again = func() { _ = l.Execute(again) }
			again()
		}
		looptest.Latency(b, oversleep)
	})
	b.Run("goroutines", func(b *testing.B) {
		var stop atomic.Bool
		defer stop.Store(true)
		for range runtime.GOMAXPROCS(0) {
			go func() {
				for !stop.Load() {
				}
			}()
		}
		looptest.Latency(b, oversleep)
	})
}
