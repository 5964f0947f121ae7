package timer_test

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// BenchmarkLateness measures how late a 250 µs timer fires in an idle process.
func BenchmarkLateness(b *testing.B) {
	const delay = 250 * time.Microsecond
	lateness := make(chan time.Duration, 1)
	watch := func() func() {
		start := time.Now()
		return func() { lateness <- time.Since(start) - delay }
	}
	looptest.Bench(b, reactor.Config{Loops: 1}, func(b *testing.B, g *reactor.Group) {
		l := g.Next()
		looptest.Latency(b, func() time.Duration {
			require.NoError(b, l.Execute(func() { l.AfterFunc(delay, watch()) }))
			return <-lateness
		})
	})
	b.Run("time", func(b *testing.B) {
		looptest.Latency(b, func() time.Duration {
			time.AfterFunc(delay, watch())
			return <-lateness
		})
	})
}

type resettable interface {
	Reset(time.Duration) bool
	Stop() bool
}

// BenchmarkMillionPending picks timers at random from a million. Postponing is what
// a timeout does; a shuffle moves deadlines either way, at random. A stopped timer
// is postponed at once, so that a million stay pending.
func BenchmarkMillionPending(b *testing.B) {
	l := backends.Group(b, reactor.Config{Loops: 1}).Next()
	churn(b, "ringloop", func(fn func()) { looptest.Run(b, l, fn) }, l.AfterFunc)
	churn(b, "time", func(fn func()) { fn() }, time.AfterFunc)
}

func churn[T resettable](b *testing.B, name string, run func(func()), afterFunc func(time.Duration, func()) T) {
	random := rand.New(rand.NewPCG(1, 2))
	delay := func() time.Duration { return time.Hour + time.Duration(random.Int64N(int64(time.Hour))) }
	timers := make([]T, 1_000_000)
	run(func() {
		for i := range timers {
			timers[i] = afterFunc(delay(), looptest.Nothing)
		}
	})
	defer run(func() {
		for _, t := range timers {
			t.Stop()
		}
	})
	runtime.GC()
	measure := func(op string, do func(T)) {
		b.Run(op+"/"+name, func(b *testing.B) {
			b.ReportAllocs()
			run(func() {
				for range b.N {
					do(timers[random.IntN(len(timers))])
				}
			})
		})
	}
	measure("shuffle", func(t T) { t.Reset(delay()) })
	measure("postpone", func(t T) { t.Reset(2 * time.Hour) })
	measure("stop", func(t T) {
		t.Stop()
		t.Reset(2 * time.Hour)
	})
}
