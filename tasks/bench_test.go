package tasks_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// BenchmarkExecute measures a task from submission until it has run. Both queues hold
// 65,536 tasks and make their submitters wait for room.
func BenchmarkExecute(b *testing.B) {
	for _, submitters := range []int{1, 8} {
		flood := func(b *testing.B, submit func(func())) {
			ran, done := 0, make(chan struct{})
			task := func() {
				if ran++; ran == b.N {
					close(done)
				}
			}
			b.ReportAllocs()
			b.ResetTimer()
			var wg sync.WaitGroup
			for s := range submitters {
				wg.Go(func() {
					for i := s; i < b.N; i += submitters {
						submit(task)
					}
				})
			}
			wg.Wait()
			<-done
		}
		b.Run(fmt.Sprint("submitters=", submitters), func(b *testing.B) {
			looptest.Bench(b, reactor.Config{Loops: 1, WhenFull: tasks.WaitForRoom()}, func(b *testing.B, g *reactor.Group) {
				l := g.Next()
				flood(b, func(task func()) {
					if err := l.Execute(task); err != nil {
						panic(err)
					}
				})
			})
			b.Run("channel", func(b *testing.B) {
				queue := make(chan func(), 65536)
				defer close(queue)
				go func() {
					for task := range queue {
						task()
					}
				}()
				flood(b, func(task func()) { queue <- task })
			})
		})
	}
}

// BenchmarkHandOff measures the time from completing a Future on a loop until the
// goroutine that waits for it runs. In the cold case the other CPU has had time to
// fall asleep. A loop is locked to its thread, so the waiter needs another thread,
// which the plain channel does not.
func BenchmarkHandOff(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	for i, name := range []string{"warm", "cold"} {
		work := func() (time.Time, error) {
			for start := time.Now(); time.Since(start) < time.Duration(i)*200*time.Microsecond; {
			}
			return time.Now(), nil
		}
		viaChannel := func(b *testing.B, lock, unlock func()) {
			requests, results := make(chan struct{}), make(chan time.Time, 1)
			defer close(requests)
			go func() {
				lock()
				defer unlock()
				for range requests {
					completed, _ := work()
					results <- completed
				}
			}()
			looptest.Latency(b, func() time.Duration {
				requests <- struct{}{}
				return time.Since(<-results)
			})
		}
		b.Run(name, func(b *testing.B) {
			looptest.Bench(b, reactor.Config{Loops: 1}, func(b *testing.B, g *reactor.Group) {
				looptest.Latency(b, func() time.Duration {
					completed, err := tasks.Submit(g, work).Wait(b.Context())
					took := time.Since(completed)
					require.NoError(b, err)
					return took
				})
			})
			b.Run("channel", func(b *testing.B) { viaChannel(b, looptest.Nothing, looptest.Nothing) })
			b.Run("locked-channel", func(b *testing.B) { viaChannel(b, runtime.LockOSThread, runtime.UnlockOSThread) })
		})
	}
}
