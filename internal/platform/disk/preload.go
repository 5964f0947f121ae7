package disk

import "sync"

type preloadBuffer [128 << 10]byte

var sparePreloadBuffers = sync.Pool{New: func() any { return new(preloadBuffer) }}

// Preload implements [selector.Files]. It reads, since readahead(2) and its kin may do less
// than they are asked, and do not tell when they are done.
func (*Workers) Preload(file int, offset int64, n int, done func()) {
	go func() {
		defer done()
		buf := sparePreloadBuffers.Get().(*preloadBuffer)
		defer sparePreloadBuffers.Put(buf)
		for at, got := 0, 1; at < n && got > 0; at += got {
			got, _ = ReadAt(file, buf[:min(len(buf), n-at)], offset+int64(at))
		}
	}()
}
