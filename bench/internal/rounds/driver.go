//go:build linux

package rounds

import (
	"context"
	"net/netip"
	"time"

	"github.com/ringloop/ringloop/bench/internal/cpus"
	"github.com/ringloop/ringloop/bench/internal/disk"
	"github.com/ringloop/ringloop/bench/internal/load"
	"github.com/ringloop/ringloop/bench/internal/report"
)

// driver puts a server to work. Each kind of built-in workload has one.
type driver interface {
	// Run keeps the server busy for d, and leaves it at rest.
	Run(ctx context.Context, d time.Duration) error
	// Take returns the figures since it was last called, without those of the server's process.
	Take(ctx context.Context) (report.Sample, error)
	Close()
}

func checkWorkload(w report.Workload) error {
	if w.Kind == report.File {
		return ReadsFor(w).Check()
	}
	return LoadFor(w).Check()
}

func openDriver(ctx context.Context, w report.Workload, server netip.AddrPort, on cpus.Set) (driver, error) {
	if w.Kind == report.File {
		remote, err := disk.Dial(server)
		return fileDriver{remote}, err
	}
	cfg := LoadFor(w)
	cfg.Addr, cfg.CPUs, cfg.Threads = server.String(), on, len(on)
	generator, err := load.Open(ctx, cfg)
	return echoDriver{generator}, err
}

type echoDriver struct{ *load.Generator }

func (d echoDriver) Take(context.Context) (report.Sample, error) {
	defer d.Reset()
	return SampleOf(d.Totals()), nil
}

// ReadsFor returns the reads of a file workload.
func ReadsFor(w report.Workload) disk.Config {
	return disk.Config{Loops: w.Loops, Depth: w.Pipeline, Size: w.Size, FileSize: w.FileSize}
}

type fileDriver struct{ *disk.Remote }

func (d fileDriver) Take(ctx context.Context) (report.Sample, error) {
	t, err := d.Remote.Take(ctx)
	s := throughput(float64(t.Reads), t.Elapsed)
	s.P50, s.P99, s.P999 = float64(t.P50), float64(t.P99), float64(t.P999)
	return s, err
}
