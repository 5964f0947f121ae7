//go:build linux

// Package rounds measures servers against each other so that neither the order
// of the measurements, a change in the machine's speed nor chance differences between
// processes favour any.
//
// Every round starts fresh processes, in a new random order. Under the built-in
// load they then take short turns on the same CPUs, each stopped while another
// runs, so that whatever else the machine is doing falls on all alike.
package rounds

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"time"

	"github.com/ringloop/ringloop/bench/internal/cpus"
	"github.com/ringloop/ringloop/bench/internal/load"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/stats"
)

const (
	maxRounds = 1000
	maxLoops  = 1024

	// turnLength is long enough to make the cost of changing servers vanish, and
	// short beside the spells in which a shared machine runs faster or slower.
	turnLength = 40 * time.Millisecond

	// cyclesPerTurn is how often, at least, each connection should be served in a
	// turn, or starting and draining the load would dominate it.
	cyclesPerTurn = 8
)

// Plan describes the measurement of one workload.
type Plan struct {
	Workload report.Workload
	Servers  []Server
	Rounds   int
	Duration time.Duration  // Under the built-in load, in all, with the warm-ups.
	Count    *regexp.Regexp // Finds request counts in the output of Workload.Load.
	Latency  *Latency       // Nil for the closed loop alone.
	Progress func(done, total int)
}

// Check returns an error if the plan cannot be carried out.
func (p Plan) Check() error {
	switch w := p.Workload; {
	case p.Rounds < stats.MinPairs || p.Rounds > maxRounds:
		return fmt.Errorf("-rounds must be from %d, the fewest that give a 95%% interval, to %d, not %d", stats.MinPairs, maxRounds, p.Rounds)
	case p.Duration <= 0:
		return fmt.Errorf("-duration must be positive, not %v", p.Duration)
	case w.Loops > maxLoops:
		return fmt.Errorf("-loops must be at most %d, not %d", maxLoops, w.Loops)
	case w.Kind == report.Command:
		return p.checkLatency()
	}
	return cmp.Or(CheckWorkload(p.Workload), p.checkLatency())
}

// run is a Plan under way.
type run struct {
	Plan
	serverCPUs, loadCPUs cpus.Set
	warnings             []string

	// The time that those CPUs had during the turns, and what other programs took.
	cpuAvailable, cpuStolen float64
}

// Run carries out a plan that has passed Check.
func (p Plan) Run(ctx context.Context) (report.Result, error) {
	r := run{Plan: p}
	var err error
	r.serverCPUs, r.loadCPUs, err = cpus.Split(p.Workload.Loops)
	if err != nil {
		return report.Result{}, err
	}
	if p.Workload.Kind == report.File {
		r.loadCPUs = nil // The server makes its own load.
	} else if len(r.serverCPUs) == 0 {
		r.warn("There are too few CPUs to give the server and the load their own, so they disturb each other.")
	}
	parts := 1
	if p.Latency != nil {
		parts = closedLoopParts
	}
	result, err := r.measureClosedLoop(ctx, parts)
	if err == nil && p.Latency != nil {
		err = r.measureLatency(ctx, &result)
	}
	if err != nil {
		return report.Result{}, err
	}
	if r.cpuAvailable > 2 && r.cpuStolen > r.cpuAvailable/5 { // The kernel's count is too coarse for less.
		r.warn(fmt.Sprintf("Other programs or virtual machines took %.0f%% of the CPUs' time. "+
			"Both throughput and latency suffer, though every server alike.", 100*r.cpuStolen/r.cpuAvailable))
	}
	result.Warnings = append(r.warnings, result.Warnings...)
	return result, nil
}

// measureClosedLoop measures the servers flat out, for one of so many parts of the plan's time.
func (r *run) measureClosedLoop(ctx context.Context, parts int) (report.Result, error) {
	perServer := r.Duration / time.Duration(parts*r.Rounds*len(r.Servers))
	samples := make([][]report.Sample, len(r.Servers))
	for round := range r.Rounds {
		r.Progress(round, parts*r.Rounds)
		for together := range slices.Chunk(rand.Perm(len(r.Servers)), r.atOnce()) {
			if err := r.measureTogether(ctx, together, perServer, samples); err != nil {
				return report.Result{}, err
			}
		}
	}
	result := report.Result{Workload: r.Workload, ServerCPUs: r.serverCPUs, LoadCPUs: r.loadCPUs}
	for i, s := range r.Servers {
		result.Servers = append(result.Servers, report.NewServer(s.Name, samples[i]))
	}
	result.WarnIfTooShort()
	if !result.TooShort {
		result.WarnIfLoadBound()
	}
	result.WarnIfUnmeasured()
	WarnOfLoss(&result)
	return result, nil
}

// atOnce returns how many servers can be up at the same time.
func (r *run) atOnce() int {
	if r.Workload.Kind == report.Command || slices.ContainsFunc(r.Servers, Server.fixedPort) {
		return 1
	}
	const perLoad = 32 // Descriptors besides its connections.
	return max(load.MaxConns()/(LoadFor(r.Workload).Descriptors()+perLoad), 1)
}

// measureTogether measures some of the servers together, and adds to their samples.
func (r *run) measureTogether(ctx context.Context, servers []int, perServer time.Duration, samples [][]report.Sample) error {
	warmUp := perServer / 5
	var trials []*trial
	for _, i := range servers {
		t, err := r.start(ctx, r.Servers[i])
		if err != nil {
			return err
		}
		defer t.end()
		if err := t.prepare(ctx, warmUp); err != nil {
			return t.explain(ctx, err)
		}
		trials = append(trials, t)
	}
	passes, used := r.passes(trials, perServer-warmUp), r.pinned().MeasureUse()
	for order, pass := slices.Clone(trials), 0; pass < passes; pass++ {
		slices.Reverse(order) // A, B, B, A cancels a steady drift.
		for _, t := range order {
			if err := t.takeTurn(ctx, (perServer-warmUp)/time.Duration(passes)); err != nil {
				return t.explain(ctx, err)
			}
		}
	}
	r.cpuStolen += used().Seconds()
	for n, t := range trials {
		sample, err := t.finish(ctx)
		if err != nil {
			return t.explain(ctx, err)
		}
		samples[servers[n]] = append(samples[servers[n]], sample)
		r.creditCPU(sample)
	}
	return nil
}

func (r *run) pinned() cpus.Set { return slices.Concat(r.serverCPUs, r.loadCPUs) }

// creditCPU counts a sample's time, and takes what its server and load used out of cpuStolen.
func (r *run) creditCPU(s report.Sample) {
	r.cpuAvailable += s.Seconds * float64(len(r.pinned()))
	r.cpuStolen -= s.Seconds * (s.ServerBusy*float64(len(r.serverCPUs)) + s.LoadBusy*float64(len(r.loadCPUs)))
}

// passes returns into how many turns each trial's time is cut.
func (r *run) passes(trials []*trial, each time.Duration) int {
	if len(trials) == 1 {
		return 1
	}
	turn := turnLength
	for _, t := range trials {
		turn = max(turn, cyclesPerTurn*t.cycle)
	}
	return max(int(each/turn), 1)
}

func (r *run) warn(warning string) {
	if !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}
