package thread

import (
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLockedGoroutinesKeepNumbersOfTheirOwn(t *testing.T) {
	for name, identify := range map[string]func() int64{"this system's": ID, "the goroutine's": goroutineID} {
		t.Run(name, func(t *testing.T) {
			ids := make([]int64, 120) // Enough for goroutine ids of several lengths.
			var identified, ended sync.WaitGroup
			identified.Add(len(ids))
			for i := range ids {
				ended.Go(func() {
					runtime.LockOSThread()
					defer runtime.UnlockOSThread()
					ids[i] = identify()
					identified.Done()
					identified.Wait()
					assert.Equal(t, ids[i], identify())
				})
			}
			ended.Wait()
			seen := map[int64]bool{0: true}
			for _, id := range ids {
				assert.False(t, seen[id], "%d is zero or taken", id)
				seen[id] = true
			}
		})
	}
}
