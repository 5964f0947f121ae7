//go:build linux

// Package load drives a server, in one of several protocols, and checks every reply.
//
// It uses epoll directly rather than ringloop, so that it is the same instrument
// whatever changes in the library and wherever io_uring is refused. It also sends
// each request the moment that there is room, as independent clients would. A loop
// would send them in batches, which changes what the server costs.
package load

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/ringloop/ringloop/bench/internal/stats"
)

// Generator holds open connections to a server. It is for one goroutine.
type Generator struct {
	cfg     Config
	shared  shared
	workers []*worker
	elapsed time.Duration
}

// shared is what a Generator's workers have in common.
type shared struct {
	addr    *net.TCPAddr
	text    text
	page    page
	working atomic.Int32 // The workers that have not finished their job.
}

// Totals is what a Generator has measured since Open or Reset.
type Totals struct {
	Requests int64 // Answered.
	Unsent   int64 // Due at a fixed rate, but still waiting when the time was up.
	Lost     int64 // Datagrams that were sent, and not answered in time.
	Elapsed  time.Duration
	Busy     float64 // The share of Elapsed for which the busiest thread ran.

	// Latency is in nanoseconds. The lost, and under Config.Overtime the unsent, are in it with
	// the time that they waited.
	Latency *hdrhistogram.Histogram

	// Lateness is the generator's own part in Latency at a fixed rate: the nanoseconds from
	// when a request was both due and had room, to when it was sent.
	Lateness *hdrhistogram.Histogram
}

// Open connects, and has each connection answered once to see that it is served.
func Open(ctx context.Context, cfg Config) (_ *Generator, err error) {
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	addr, err := net.ResolveTCPAddr("tcp", cfg.Addr)
	if err != nil {
		return nil, err
	}
	if addr.IP == nil {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	cfg.Timeout = cmp.Or(cfg.Timeout, defaultTimeout)
	cfg.Threads = min(max(cfg.Threads, 1), cfg.Conns)
	cfg.Path = cmp.Or(cfg.Path, "/")
	if cfg.Protocol == Broadcast {
		cfg.Threads = 1 // The publisher must know what every subscriber has received.
	}
	g := &Generator{cfg: cfg, shared: shared{addr: addr, text: newText(cfg.Size * cfg.Pipeline)}}
	if cfg.Protocol == HTTP {
		g.shared.page, err = expectedPage(ctx, cfg, addr.String())
		if err != nil {
			return nil, err
		}
	}
	defer func() {
		if err != nil {
			g.Close()
		}
	}()
	for id := range cfg.Threads {
		w, err := newWorker(cfg, id, &g.shared)
		if err != nil {
			return nil, err
		}
		g.workers = append(g.workers, w)
	}
	if err := g.onEachThread(ctx, (*worker).open); err != nil {
		return nil, err
	}
	g.Reset()
	return g, nil
}

// Run sends requests for d, then waits for the answers still owed. The server is
// thus at rest before and after, and all that it did between was counted.
// After an error, only Close may be called.
func (g *Generator) Run(ctx context.Context, d time.Duration) error {
	start := time.Now()
	err := g.onEachThread(ctx, func(w *worker, ctx context.Context) error { return w.run(ctx, d) })
	g.elapsed += time.Since(start)
	return err
}

// SetRate replaces Config.Rate for later Runs.
func (g *Generator) SetRate(rate float64) error {
	cfg := g.cfg
	cfg.Rate = rate
	if err := cfg.Check(); err != nil {
		return err
	}
	for _, w := range g.workers {
		w.cfg.Rate = rate
	}
	return nil
}

// onEachThread runs job for every worker, and stops them all at the first error.
func (g *Generator) onEachThread(ctx context.Context, job func(*worker, context.Context) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var threads sync.WaitGroup
	g.shared.working.Store(int32(len(g.workers)))
	for _, w := range g.workers {
		threads.Go(func() {
			err := errors.Join(g.cfg.CPUs.Pin(), job(w, ctx))
			if err == nil && g.cfg.Protocol == Relay {
				err = g.awaitOthers(ctx, w)
			}
			if err != nil {
				fail(err)
			}
		})
	}
	threads.Wait()
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return g.checkRelayed()
}

// Reset forgets what has been measured, as after a warm-up.
func (g *Generator) Reset() {
	g.elapsed = 0
	for _, w := range g.workers {
		w.latency.Reset()
		w.lateness.Reset()
		w.cpu, w.unsent, w.lost, w.echoed = 0, 0, 0, 0
	}
}

// Totals returns what has been measured.
func (g *Generator) Totals() Totals {
	t := Totals{Elapsed: g.elapsed, Latency: newHistogram(), Lateness: newHistogram()}
	for _, w := range g.workers {
		t.Latency.Merge(w.latency)
		t.Lateness.Merge(w.lateness)
		t.Requests += w.answered()
		t.Unsent += w.unsent
		t.Lost += w.lost
		t.Busy = max(t.Busy, stats.Per(w.cpu.Seconds(), g.elapsed.Seconds()))
	}
	return t
}

// Close resets the connections.
func (g *Generator) Close() {
	for _, w := range g.workers {
		w.close()
	}
	g.workers = nil
}

const maxLatency = time.Hour

func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, int64(maxLatency), 3) }

// record adds n equal times to a histogram of newHistogram's.
func record(h *hdrhistogram.Histogram, d time.Duration, n int64) {
	_ = h.RecordValues(int64(min(max(d, 0), maxLatency)), n) // In range.
}
