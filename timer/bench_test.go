package timer_test

import (
	"math/rand/v2"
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

// BenchmarkMillionPending picks timers at random from a million, whose deadlines are
// random too. A stopped timer is reset at once, so that a million stay pending.
func BenchmarkMillionPending(b *testing.B) {
	l := backends.Group(b, reactor.Config{Loops: 1}).Next()
	churn(b, "ringloop", func(fn func()) { looptest.Run(b, l, fn) }, l.AfterFunc)
	churn(b, "time", func(fn func()) { fn() }, time.AfterFunc)
}

func churn[T resettable](b *testing.B, name string, run func(func()), afterFunc func(time.Duration, func()) T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // Both sides must get the same sequence.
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
	for i, op := range []string{"Reset", "Stop+Reset"} {
		b.Run(op+"/"+name, func(b *testing.B) {
			b.ReportAllocs()
			run(func() {
				for range b.N {
					t := timers[random.IntN(len(timers))]
					if i == 1 {
						t.Stop()
					}
					t.Reset(delay())
				}
			})
		})
	}
}
