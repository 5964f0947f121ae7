package stream

import (
	"container/list"
	"time"
)

// The loop sends or seals only what it believes to be in the page cache. For the rest, a
// connection waits while the system reads it in, off the loop (C7). So a cold file takes
// no memory of ours, and leaves by the same calls as any other.

const (
	preloadSize = 2 << 20
	// maxPreloads bounds the threads that wait for a disk on behalf of one loop. Further
	// connections wait their turn.
	maxPreloads = 16
	// cachedFor is how long bytes are taken to stay in the page cache. A slow peer may
	// outlast them.
	cachedFor = time.Second
)

// cacheState is what a region knows of its file's place in the page cache.
type cacheState struct {
	cachedTo    int64 // An offset in the file.
	cachedUntil time.Duration
	awaitsDisk  bool
	inLine      *list.Element // In preloads.waiting, or nil.
}

// preloads is a loop's connections that wait for a disk.
type preloads struct {
	running int
	waiting list.List // Of *Conn, each for its next file.
}

// fileReady reports whether the next n bytes of a region can be read without waiting. If not, it
// sees to a flush once they can.
func (c *Conn) fileReady(r *region, n int64) bool {
	if r.file == nil || r.awaitsDisk {
		return !r.awaitsDisk
	}
	n = min(n, r.left)
	now := c.site.system.Now()
	switch {
	case r.offset+n <= r.cachedTo && now < r.cachedUntil:
	case c.site.system.Cached(r.file.fd, r.offset, int(min(r.left, maxSend))):
		r.cachedTo, r.cachedUntil = r.offset+maxSend, now+cachedFor
	default:
		r.awaitsDisk, r.inLine = true, c.site.preloads.waiting.PushBack(c)
		c.site.preloads.startNext()
	}
	return !r.awaitsDisk
}

// awaitsDisk reports whether it is a disk that holds the output up, and not the peer.
func (c *Conn) awaitsDisk() bool {
	r := c.nextFile()
	return r != nil && r.awaitsDisk && r.at == c.sent
}

func (p *preloads) startNext() {
	if first := p.waiting.Front(); first != nil && p.running < maxPreloads {
		c := first.Value.(*Conn)
		p.leaveLine(c.nextFile())
		p.running++
		c.preload(c.nextFile())
	}
}

func (p *preloads) leaveLine(r *region) {
	if r.inLine != nil {
		p.waiting.Remove(r.inLine)
		r.inLine = nil
	}
}

// preload keeps the file open, but neither the connection nor the loop waits for it to end.
func (c *Conn) preload(r *region) {
	site, n := c.site, min(r.left, preloadSize)
	r.file.users++
	loaded := func() {
		site.sources.letGo(r.file)
		// Even if reading failed: the loop's own call then tells why.
		r.cacheState = cacheState{cachedTo: r.offset + n, cachedUntil: site.system.Now() + cachedFor}
		c.watchdog.noteOutput()
		c.needFlush()
		site.preloads.running--
		site.preloads.startNext()
	}
	site.system.Preload(r.file.fd, r.offset, int(n), func() { site.core.Deliver(loaded) })
}
