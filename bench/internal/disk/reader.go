//go:build linux

package disk

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/ringloop/ringloop/reactor"
)

const (
	maxDepth   = 1 << 14
	maxWindow  = 256 << 20 // Bytes in flight on one loop.
	maxLatency = time.Minute
)

// Config describes the reads.
type Config struct {
	Loops    int
	Depth    int // Reads in flight on each loop.
	Size     int // Of a read.
	FileSize int64
}

// Check returns an error, in the words of ringbench's flags, if the reads cannot be made.
func (c Config) Check() error {
	switch {
	case c.Size%Block != 0 || c.FileSize%Block != 0:
		return errors.New("direct reads need a -size and a -file-size that are multiples of 4KiB")
	case int64(c.Size) > c.FileSize:
		return fmt.Errorf("-size %d is more than -file-size %d", c.Size, c.FileSize)
	case c.Depth > maxDepth:
		return fmt.Errorf("-pipeline must be at most %d for reads of a file, not %d", maxDepth, c.Depth)
	case c.Size > maxWindow/c.Depth:
		return fmt.Errorf("-size %d with -pipeline %d is more than %d MiB in flight on a loop", c.Size, c.Depth, maxWindow>>20)
	}
	return nil
}

func (c Config) randomOffset() int64 {
	return rand.Int64N(c.FileSize/int64(c.Size)) * int64(c.Size)
}

// Totals is what a Reader has measured. The latencies are in nanoseconds.
type Totals struct {
	Reads          int64
	Elapsed        time.Duration
	P50, P99, P999 int64
}

// Reader reads a file of Create's on the loops of a Group. It is for one goroutine.
type Reader struct {
	Group *reactor.Group

	loops   []*loopReader
	elapsed time.Duration
}

// loopReader keeps one loop's reads in flight.
type loopReader struct {
	Config
	checker
	loop     *reactor.Loop
	file     *reactor.File
	slots    []*slot
	latency  *hdrhistogram.Histogram
	began    time.Time
	length   time.Duration // Of the run.
	inFlight int
	err      error
	rested   chan error
}

// slot is one read after another.
type slot struct {
	*loopReader
	p       []byte
	off     int64
	started time.Duration
	done    func(int, error) // The method, bound once.
}

// NewReader starts the loops. Closing the Group ends them.
func NewReader(f *os.File, backend reactor.Backend, cfg Config) (*Reader, error) {
	group, err := reactor.NewGroup(reactor.Config{Backend: backend, Loops: cfg.Loops, FileLimit: cfg.Depth})
	if err != nil {
		return nil, err
	}
	r := &Reader{Group: group}
	for _, loop := range group.Loops() {
		l := &loopReader{Config: cfg, loop: loop, latency: newHistogram(), rested: make(chan error, 1)}
		l.file, err = loop.File(f)
		if err != nil {
			return nil, errors.Join(err, group.Close())
		}
		for p := range slices.Chunk(reactor.AlignedBuffer(cfg.Depth*cfg.Size), cfg.Size) {
			s := &slot{loopReader: l, p: p}
			s.done = s.finish
			l.slots = append(l.slots, s)
		}
		r.loops = append(r.loops, l)
	}
	return r, nil
}

func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(100, int64(maxLatency), 2) }

// Run reads for d, and then waits for the reads in flight.
func (r *Reader) Run(d time.Duration) (err error) {
	began := time.Now()
	for _, l := range r.loops {
		l.began, l.length = began, d
		if err := l.loop.Execute(l.begin); err != nil {
			l.rested <- err
		}
	}
	for _, l := range r.loops {
		err = errors.Join(err, <-l.rested)
	}
	r.elapsed += time.Since(began)
	return err
}

func (l *loopReader) begin() {
	l.inFlight = len(l.slots)
	for _, s := range l.slots {
		s.read(time.Since(l.began))
	}
}

func (s *slot) read(now time.Duration) {
	s.off, s.started = s.randomOffset(), now
	if err := s.file.ReadAt(s.p, s.off, s.done); err != nil {
		s.rest(err)
	}
}

func (s *slot) finish(_ int, err error) {
	if err == nil {
		err = s.check(s.p, s.off)
	}
	now := time.Since(s.began)
	_ = s.latency.RecordValue(int64(min(now-s.started, maxLatency))) // It is in range.
	if err == nil && s.err == nil && now < s.length {
		s.read(now)
	} else {
		s.rest(err)
	}
}

func (l *loopReader) rest(err error) {
	l.err = cmp.Or(l.err, err)
	l.inFlight--
	if l.inFlight == 0 {
		l.rested <- l.err
	}
}

// Take returns what has been measured since it was last called.
func (r *Reader) Take() Totals {
	all := newHistogram()
	for _, l := range r.loops {
		all.Merge(l.latency)
		l.latency.Reset()
	}
	t := Totals{all.TotalCount(), r.elapsed, all.ValueAtPercentile(50), all.ValueAtPercentile(99), all.ValueAtPercentile(99.9)}
	r.elapsed = 0
	return t
}
