package looptest

import (
	"slices"
	"testing"
	"time"

	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
)

// Bench runs bench as a sub-benchmark on a Group of each back end.
func Bench(b *testing.B, cfg reactor.Config, bench func(*testing.B, *reactor.Group)) {
	for _, cfg.Backend = range backends.All() {
		b.Run(cfg.Backend.String(), func(b *testing.B) {
			backends.Require(b, cfg.Backend)
			bench(b, backends.Group(b, cfg))
		})
	}
}

// Latency takes a sample per iteration, and reports their percentiles in place of
// the time per iteration.
func Latency(b *testing.B, sample func() time.Duration) {
	var samples []time.Duration
	for b.Loop() {
		samples = append(samples, sample())
	}
	slices.Sort(samples)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(samples[len(samples)/2].Seconds()*1e6, "p50-µs")
	b.ReportMetric(samples[len(samples)*99/100].Seconds()*1e6, "p99-µs")
}
