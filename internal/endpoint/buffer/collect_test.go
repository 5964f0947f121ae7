package buffer

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// collectionsAfter lets go of each amount in turn, ten seconds apart.
func collectionsAfter(t *testing.T, amounts ...int) (n int) {
	runtime.GC()
	synctest.Test(t, func(*testing.T) {
		var (
			c           collector
			collections atomic.Int64
		)
		for _, amount := range amounts {
			c.add(amount, func() { collections.Add(1) })
			time.Sleep(10 * time.Second)
		}
		time.Sleep(time.Minute)
		n = int(collections.Load())
	})
	return n
}

// C37
func TestForcedCollectionsAreRareAndWorthTheirWhile(t *testing.T) {
	const large = 1 << 30
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	assert.Zero(t, collectionsAfter(t, collectFrom-1))
	assert.Equal(t, 1, collectionsAfter(t, collectFrom-1, large))
	assert.Equal(t, 3, collectionsAfter(t, large, large, large, large, large, large, large))

	host := make([]byte, 2*collectShare*collectFrom)
	assert.Zero(t, collectionsAfter(t, collectFrom), "the program's own heap is much larger")
	runtime.KeepAlive(host)

	debug.SetGCPercent(-1)
	assert.Zero(t, collectionsAfter(t, large), "the program has turned the collector off")
}

// C37
func TestTrimmedChunksAreGoneAfterACollection(t *testing.T) {
	const size = 32 << 20
	heap := func() int {
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	collect()
	var (
		before = heap()
		pool   Pool
		q      Queue
	)
	q.Append(&pool, make([]byte, size))
	q.Release(&pool, true)
	assert.Equal(t, size, pool.TakeFall())
	assert.Zero(t, pool.TakeFall())
	pool.Trim()
	collect()
	assert.Less(t, heap()-before, kept(largest)/2)
	runtime.KeepAlive(&pool)
}
