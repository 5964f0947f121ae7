//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/ringloop/ringloop/bench/internal/cli"
	"github.com/ringloop/ringloop/bench/internal/render"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/rounds"
	"github.com/ringloop/ringloop/bench/internal/stats"
	"github.com/ringloop/ringloop/ring"
)

// loadCommandRounds is the default under -load, whose runs take seconds each.
const loadCommandRounds = 10

// ab holds the command's flags.
type ab struct {
	flags *flag.FlagSet

	sides           sideFlags
	workloads       workloadFlags
	latency         *latencyFlags
	duration        *time.Duration
	rounds          *int
	load            *string
	count           **regexp.Regexp
	maxRegression   *float64
	json, benchstat *bool
}

func abCommand(f *flag.FlagSet) func(context.Context) error {
	return ab{
		flags:         f,
		sides:         declareSides(f),
		workloads:     declareWorkloads(f),
		latency:       declareLatency(f),
		maxRegression: cli.MaxRegression(f),
		duration:      f.Duration("duration", 26*time.Second, "time under load for each workload, both sides together"),
		rounds:        f.Int("rounds", 24, fmt.Sprintf("`number` of paired rounds for each workload, at least %d;\nwith -load the default is %d", stats.MinPairs, loadCommandRounds)),
		load:          f.String("load", "", "shell `command` of your own load, which must end by itself;\n{addr}, {host} and {port} become the server's address"),
		count:         cli.Flag(f, "load-count", `(\d+) requests (?:completed )?in`, "`regexp` whose group is a request count in the output of -load,\nas for wrk and redis-benchmark", countPattern),
		json:          f.Bool("json", false, "print the report as JSON"),
		benchstat:     f.Bool("benchstat", false, "print every round in the format of benchstat"),
	}.run
}

func countPattern(text string) (*regexp.Regexp, error) {
	pattern, err := regexp.Compile(text)
	if err == nil && pattern.NumSubexp() != 1 {
		err = errors.New(`want one group, as in "sent (\d+)"`)
	}
	return pattern, err
}

func (c ab) run(ctx context.Context) error {
	if err := c.checkCombination(); err != nil {
		return cli.Usage(err)
	}
	out, whyNot := report.New(), ring.Probe()
	if whyNot != nil {
		out.Machine.WhyNotIOURing = whyNot.Error()
	}
	sides, err := c.sides.choose(whyNot)
	if err != nil {
		return err
	}
	plans, err := c.plans(sides)
	if err != nil {
		return cli.Usage(err)
	}
	plans, file, err := c.workloads.supply(ctx, plans, out)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // A nil File only returns an error.
	if !*c.json && !*c.benchstat {
		fmt.Println(out.Machine)
	}
	err = c.measure(ctx, plans, sides, out)
	render.ClearProgress()
	switch {
	case err != nil && len(out.Results) == 0:
		return err
	case err != nil && ctx.Err() != nil:
		out.CutShort("interrupted")
	case err != nil:
		out.CutShort(err.Error())
	case c.gated():
		err = cli.GateError(out.Results)
	}
	return errors.Join(err, c.showAll(out))
}

func (c ab) gated() bool { return *c.maxRegression >= 0 }

// measure adds each plan's result to out, until one fails.
func (c ab) measure(ctx context.Context, plans []rounds.Plan, sides []side, out *report.Report) error {
	for i, plan := range plans {
		plan.Progress = render.Progress(plan.Workload, i, len(plans))
		result, err := plan.Run(ctx)
		if err != nil {
			return err
		}
		if c.sides.twoPrograms() {
			for i, s := range sides {
				result.Servers[i].Command, result.Servers[i].Backend = s.command, s.backend
			}
		}
		if len(sides) == 2 {
			result.Judge()
		}
		if c.gated() {
			result.ApplyGate(*c.maxRegression)
		}
		out.Add(result)
		if err := c.show(result); err != nil {
			return err
		}
	}
	return nil
}

// show prints what should not wait for the end of a sweep.
func (c ab) show(result report.Result) error {
	render.ClearProgress()
	switch {
	case !*c.json && !*c.benchstat && !c.workloads.tour.on:
		return render.Table(os.Stdout, result)
	case *c.benchstat && result.Latency != nil: // Its format has no place for the curves.
		return render.Table(os.Stderr, result)
	case *c.json || *c.benchstat:
		cli.NoteUnclear(result)
	}
	if *c.benchstat {
		return render.Warnings(os.Stderr, result)
	}
	return nil
}

// showAll prints the rest, for the workloads that have finished.
func (c ab) showAll(out *report.Report) error {
	switch {
	case *c.json:
		return out.Write(os.Stdout)
	case *c.benchstat:
		return render.Benchstat(os.Stdout, out)
	case out.Tour != nil:
		return render.Tour(os.Stdout, out)
	}
	return render.Overview(os.Stdout, out)
}

// checkCombination refuses flags that would have no effect.
func (c ab) checkCombination() error {
	if err := cmp.Or(c.workloads.check(*c.load != ""), c.sides.check()); err != nil {
		return err
	}
	if *c.load == "" && cli.Given(c.flags, "load-count") {
		return errors.New("-load-count needs -load")
	}
	if *c.json && *c.benchstat {
		return errors.New("-json and -benchstat cannot be combined")
	}
	return nil
}

// plans checks the whole sweep before any of it runs.
func (c ab) plans(sides []side) (plans []rounds.Plan, err error) {
	sweep, err := c.workloads.sweep(c.sides.shared(), *c.load)
	if err != nil {
		return nil, err
	}
	c.applyDefaults()
	for _, w := range sweep {
		plan := rounds.Plan{Workload: w, Rounds: *c.rounds, Duration: *c.duration, Count: *c.count, Latency: c.latency.plan()}
		for _, s := range sides {
			server, err := s.serverFor(w)
			if err != nil {
				return nil, err
			}
			plan.Servers = append(plan.Servers, server)
		}
		if err := plan.Check(); err != nil {
			return nil, err
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

// applyDefaults sets the defaults that depend on other flags.
func (c ab) applyDefaults() {
	duration, rounds := *c.duration, *c.rounds
	switch {
	case *c.load != "":
		rounds = loadCommandRounds
	case c.latency.plan() != nil:
		duration, rounds = latencyDuration, latencyRounds
	case c.workloads.tour.on:
		duration, rounds = tourDuration, tourRounds
	}
	if !cli.Given(c.flags, "duration") {
		*c.duration = duration
	}
	if !cli.Given(c.flags, "rounds") {
		*c.rounds = rounds
	}
}
