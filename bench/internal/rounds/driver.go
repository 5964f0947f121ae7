//go:build linux

package rounds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/ringloop/ringloop/bench/internal/cpus"
	"github.com/ringloop/ringloop/bench/internal/disk"
	"github.com/ringloop/ringloop/bench/internal/echo"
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

// UpstreamPlaceholder stands, in a Server's Command, for the address that a relay connects to.
const UpstreamPlaceholder = "{upstream}"

// equip returns s as the server of w. For a relay it opens an upstream, which is otherwise nil.
func (s Server) equip(w report.Workload) (Server, *load.Upstream, error) {
	s.Command.UDP = w.Kind == report.UDP
	if w.Kind != report.Relay {
		return s, nil, nil
	}
	upstream, err := load.ListenUpstream("127.0.0.1:0")
	if err != nil {
		return s, nil, err
	}
	fill := strings.NewReplacer(UpstreamPlaceholder, upstream.Addr()).Replace
	s.Command.Shell, s.Command.Args = fill(s.Command.Shell), slices.Clone(s.Command.Args)
	for i, arg := range s.Command.Args {
		s.Command.Args[i] = fill(arg)
	}
	return s, upstream, nil
}

func openDriver(ctx context.Context, w report.Workload, server netip.AddrPort, upstream *load.Upstream, on cpus.Set) (driver, error) {
	if w.Kind == report.File {
		remote, err := disk.Dial(server)
		return fileDriver{remote}, err
	}
	cfg := LoadFor(w)
	cfg.Addr, cfg.CPUs, cfg.Threads = server.String(), on, len(on)
	cfg.Upstream, cfg.Overtime = upstream, true
	if w.Kind == report.HTTP && w.Size > 0 {
		cfg.Body = echo.Page(w.Size)
	}
	generator, err := load.Open(ctx, cfg)
	if err != nil && w.Server != "" {
		err = fmt.Errorf("%w (a server that does not %s needs -load, or another -workload)", err, cmp.Or(duties[w.Kind], "echo"))
	}
	return loadDriver{generator}, err
}

// duties says what the user's own server must do, where that is more than a plain echo.
var duties = map[report.Kind]string{
	report.HTTP:      "answer GET of -path with 200 and the same body every time",
	report.WebSocket: "echo binary WebSocket messages at -path",
	report.TLS:       "echo over TLS",
	report.Relay:     "relay each connection to " + UpstreamPlaceholder,
	report.UDP:       "echo datagrams",
	report.Broadcast: "greet each connection with one byte, and send all of them what any one sends",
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
