//go:build linux

package main

import (
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ringloop/ringloop/bench/internal/cli"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/rounds"
)

// The defaults for latency, which give each rate about a fifth of a second a round.
const (
	latencyDuration = time.Minute
	latencyRounds   = 10
)

// latencyFlags holds the flags of ab that ask for latency against load.
type latencyFlags struct {
	rounds.Latency
	on bool
}

func declareLatency(f *flag.FlagSet) *latencyFlags {
	l := &latencyFlags{}
	f.BoolVar(&l.on, "latency", false, fmt.Sprintf("also measure latency at fixed rates up to saturation;\n-duration then defaults to %v, and -rounds to %d", latencyDuration, latencyRounds))
	f.Func("rates", "`list` of requests a second to offer, such as 5000,20k; implies -latency", func(text string) (err error) {
		l.Rates, err = cli.ListOf(parseRate)(text)
		return err
	})
	f.Func("budget", "`limit` on latency, such as p99=1ms, for which to find the highest rate;\nimplies -latency", func(text string) (err error) {
		l.Budget, err = parseBudget(text)
		return err
	})
	return l
}

// plan returns nil if no flag asks for latency.
func (l *latencyFlags) plan() *rounds.Latency {
	if !l.on && l.Rates == nil && l.Budget == nil {
		return nil
	}
	return &l.Latency
}

func parseRate(text string) (float64, error) {
	rate, err := strconv.ParseFloat(strings.NewReplacer("k", "e3", "M", "e6").Replace(text), 64)
	if err != nil || !(rate >= 1 && rate <= 1e9) {
		return 0, errors.New("want requests a second from 1 to 1000M, such as 5000 or 20k")
	}
	return rate, nil
}

// parseBudget reads the like of "p99.9=5ms". A time alone is for p99.
func parseBudget(text string) (*report.Budget, error) {
	name, limit, named := strings.Cut(text, "=")
	if !named {
		name, limit = "p99", text
	}
	percentile := map[string]float64{"p50": 50, "p99": 99, "p99.9": 99.9}[name]
	d, err := time.ParseDuration(limit)
	if percentile == 0 || err != nil || d <= 0 {
		return nil, errors.New("want p50, p99 or p99.9 and a positive time, such as p99=1ms")
	}
	return &report.Budget{Percentile: percentile, Nanoseconds: float64(d)}, nil
}
