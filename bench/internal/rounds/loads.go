//go:build linux

package rounds

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/ringloop/ringloop/bench/internal/child"
	"github.com/ringloop/ringloop/bench/internal/load"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/stats"
)

// protocols has the kinds of workload that are not an echo on TCP.
var protocols = map[report.Kind]load.Protocol{
	report.HTTP: load.HTTP, report.WebSocket: load.WebSocket, report.Relay: load.Relay, report.UDP: load.UDP, report.Broadcast: load.Broadcast,
}

// LoadFor returns the built-in load for w, with no address, body or upstream yet.
func LoadFor(w report.Workload) load.Config {
	cfg := load.Config{
		Protocol: protocols[w.Kind], Churn: w.Kind == report.Churn, Path: w.Path,
		Conns: w.Conns, Size: w.Size, Pipeline: w.Pipeline, Rate: w.Rate,
	}
	if w.Kind == report.TLS {
		cfg.TLS = &tls.Config{InsecureSkipVerify: true} // The server is our own child, whoever signed its certificate.
	}
	return cfg
}

// SampleOf returns the figures that the built-in load can see.
func SampleOf(t load.Totals) report.Sample {
	percentile := func(p float64) float64 { return float64(t.Latency.ValueAtPercentile(p)) }
	s := throughput(float64(t.Requests), t.Elapsed)
	s.P50, s.P99, s.P999, s.LoadBusy = percentile(50), percentile(99), percentile(99.9), t.Busy
	s.Lost = float64(t.Lost)
	return s
}

// WarnOfLoss notes the servers whose datagrams did not all come back.
func WarnOfLoss(r *report.Result) {
	var losses []string
	for _, s := range r.Servers {
		var lost, answered float64
		for _, round := range s.Rounds {
			lost, answered = lost+round.Lost, answered+round.Requests
		}
		if lost > 0 {
			losses = append(losses, fmt.Sprintf("%.0f of %.0f (%.3g%%) for %s", lost, lost+answered, 100*lost/(lost+answered), s.Name))
		}
	}
	if len(losses) > 0 {
		r.Warnings = append(r.Warnings, "Some datagrams were lost: "+strings.Join(losses, ", ")+". They count in the latency with the time waited, "+
			"and not as requests. A full receive buffer is the usual cause: lower -conns, -size or -pipeline, or raise net.core.rmem_max.")
	}
}

func throughput(requests float64, elapsed time.Duration) report.Sample {
	return report.Sample{Requests: requests, Seconds: elapsed.Seconds(), RequestsPerSecond: stats.Per(requests, elapsed.Seconds())}
}

// loadCommand runs the user's load once.
func (r *run) loadCommand(ctx context.Context, addr netip.AddrPort) (report.Sample, error) {
	start := time.Now()
	p, err := child.Start(child.Command{Shell: fillIn(r.Workload.Load, addr, r.Workload.Loops), CPUs: r.loadCPUs})
	if err != nil {
		return report.Sample{}, err
	}
	defer p.Kill()
	cpu, err := p.Wait(ctx)
	if err != nil {
		return report.Sample{}, fmt.Errorf("the load command failed: %w", err)
	}
	elapsed := time.Since(start)
	requests, err := r.countRequests(p.Output())
	s := throughput(requests, elapsed)
	s.LoadBusy = stats.Per(cpu.Seconds(), s.Seconds) / float64(max(len(r.loadCPUs), 1))
	return s, err
}

// countRequests adds up the counts in a load's output.
func (r *run) countRequests(output string) (total float64, err error) {
	matches := r.Count.FindAllStringSubmatch(output, -1)
	if matches == nil {
		r.warn("The load printed no request count (see -load-count), so each run of it counts as one request. " +
			"The comparison holds if it sends a fixed number of requests, and means nothing if it runs for a fixed time.")
		return 1, nil
	}
	for _, match := range matches {
		n, err := strconv.ParseUint(strings.ReplaceAll(match[1], ",", ""), 10, 64)
		if err != nil {
			return 0, fmt.Errorf("-load-count matched %q, which is not a count", match[1])
		}
		total += float64(n)
	}
	if total == 0 {
		return 0, errors.New("the load command completed no requests")
	}
	return total, nil
}
