//go:build linux

package rounds

import (
	"context"
	"errors"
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
	// SetRate sets the requests a second of later Runs; 0 is a closed loop. See [CheckRate].
	SetRate(rate float64) error
	// Take returns the figures since it was last called, without those of the server's process.
	Take(ctx context.Context) (report.Sample, error)
	// TakeTotals is Take in full, for a workload that has passed [CheckRate].
	TakeTotals() load.Totals
	Close()
}

// CheckWorkload returns an error if the built-in workload w cannot run here.
func CheckWorkload(w report.Workload) error {
	if w.Kind == report.File {
		return ReadsFor(w).Check()
	}
	return LoadFor(w).Check()
}

// CheckRate returns an error if w cannot be offered at a fixed rate of requests a second.
func CheckRate(w report.Workload, rate float64) error {
	switch w.Kind {
	case report.File:
		return errNoFileRate
	case report.Command:
		return errors.New("-load sets its own rate")
	}
	w.Rate = rate
	return LoadFor(w).Check()
}

var errNoFileRate = errors.New("-workload file cannot run at a fixed rate")

func openDriver(ctx context.Context, w report.Workload, server netip.AddrPort, on cpus.Set) (driver, error) {
	if w.Kind == report.File {
		remote, err := disk.Dial(server)
		return fileDriver{remote}, err
	}
	cfg := LoadFor(w)
	cfg.Addr, cfg.CPUs, cfg.Threads = server.String(), on, len(on)
	generator, err := load.Open(ctx, cfg)
	return loadDriver{generator}, err
}

type loadDriver struct{ *load.Generator }

func (d loadDriver) Take(context.Context) (report.Sample, error) {
	return SampleOf(d.TakeTotals()), nil
}

func (d loadDriver) TakeTotals() load.Totals {
	defer d.Reset()
	return d.Totals()
}

// ReadsFor returns the reads of a file workload.
func ReadsFor(w report.Workload) disk.Config {
	return disk.Config{Loops: w.Loops, Depth: w.Pipeline, Size: w.Size, FileSize: w.FileSize}
}

type fileDriver struct{ *disk.Remote }

func (fileDriver) SetRate(rate float64) error {
	if rate != 0 {
		return errNoFileRate
	}
	return nil
}

func (fileDriver) TakeTotals() load.Totals { panic(errNoFileRate) }

func (d fileDriver) Take(ctx context.Context) (report.Sample, error) {
	t, err := d.Remote.Take(ctx)
	s := throughput(float64(t.Reads), t.Elapsed)
	s.P50, s.P99, s.P999 = float64(t.P50), float64(t.P99), float64(t.P999)
	return s, err
}
