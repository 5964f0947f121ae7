package buffer

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// A forced collection costs the whole program, so it has to be rare and worth its while.
const (
	collectEvery = 30 * time.Second // At most.
	collectFrom  = 8 << 20          // Bytes that were let go.
	collectShare = 8                // They must also be an eighth of the live heap.

	collectDelay = time.Second // For other loops to join in.
)

// collector returns memory to the operating system. Left to itself, a program that
// allocates nothing collects every two minutes, and a sync.Pool outlasts one collection.
type collector struct {
	mu        sync.Mutex
	letGo     int // Since the last collection.
	scheduled bool
	notBefore time.Time
}

var process collector // There is one heap for all groups.

// LetGo tells that n bytes of buffers are no longer needed, and that no Pool keeps them. Any
// goroutine may call it, and it does not wait.
func LetGo(n int) { process.add(n, collect) }

func (c *collector) add(n int, collect func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.letGo += n
	if c.scheduled || c.letGo < collectFrom {
		return
	}
	c.scheduled = true
	time.AfterFunc(max(collectDelay, time.Until(c.notBefore)), func() {
		if c.take() {
			collect()
		}
	})
}

// take reports whether to collect. What is too little now is left to the runtime.
func (c *collector) take() bool {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/gogc:percent"}}
	metrics.Read(samples)
	live, turnedOff := samples[0].Value.Uint64(), int64(samples[1].Value.Uint64()) < 0

	c.mu.Lock()
	defer c.mu.Unlock()
	worthwhile := !turnedOff && uint64(c.letGo) >= live/collectShare
	c.letGo, c.scheduled, c.notBefore = 0, false, time.Now().Add(collectEvery)
	return worthwhile
}

func collect() {
	runtime.GC() // Each sync.Pool survives this one, but not the next.
	debug.FreeOSMemory()
}
