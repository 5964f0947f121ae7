//go:build linux

package main

import (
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

const (
	ioURing = "io_uring"
	epoll   = "epoll"

	// loadCommandRounds is the default under -load, whose runs take seconds each.
	loadCommandRounds = 10
)

// ab holds the command's flags.
type ab struct {
	flags *flag.FlagSet

	a, b            *string
	workloads       workloadFlags
	duration        *time.Duration
	rounds          *int
	server, load    *string
	count           **regexp.Regexp
	json, benchstat *bool
}

func abCommand(f *flag.FlagSet) func(context.Context) error {
	backend := cli.OneOf(ioURing, epoll)
	return ab{
		flags:     f,
		a:         cli.Flag(f, "a", ioURing, "`backend` of side A: io_uring or epoll", backend),
		b:         cli.Flag(f, "b", epoll, "`backend` of side B", backend),
		workloads: declareWorkloads(f),
		duration:  f.Duration("duration", 26*time.Second, "time under load for each workload, both sides together"),
		rounds:    f.Int("rounds", 24, fmt.Sprintf("`number` of paired rounds for each workload, at least %d;\nwith -load the default is %d", stats.MinPairs, loadCommandRounds)),
		server:    f.String("server", "", "shell `command` of your own server, run with RINGLOOP_BACKEND set;\n{addr}, {host} and {port} become a free address, and {loops} the value of -loops"),
		load:      f.String("load", "", "shell `command` of your own load, which must end by itself;\n{addr}, {host} and {port} become the server's address"),
		count:     cli.Flag(f, "load-count", `(\d+) requests (?:completed )?in`, "`regexp` whose group is a request count in the output of -load,\nas for wrk and redis-benchmark", countPattern),
		json:      f.Bool("json", false, "print the report as JSON"),
		benchstat: f.Bool("benchstat", false, "print every round in the format of benchstat"),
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
	out, backends := report.New(), []string{*c.a, *c.b}
	if why := ring.Probe(); why != nil {
		out.Machine.WhyNotIOURing = why.Error()
		if *c.b == ioURing || *c.a == ioURing && cli.Given(c.flags, "a") {
			return fmt.Errorf("io_uring was asked for, but is unavailable: %w\n%s", why, seeDoctor)
		} else if *c.a == ioURing {
			fmt.Fprintf(os.Stderr, "io_uring is unavailable: %v\nMeasuring epoll alone. %s\n\n", why, seeDoctor)
			backends = backends[1:]
		}
	}
	plans, err := c.plans(backends)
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
	for i, plan := range plans {
		plan.Progress = render.Progress(plan.Workload, i, len(plans))
		result, err := plan.Run(ctx)
		if err != nil {
			return err
		}
		if len(backends) == 2 {
			result.Judge()
		}
		out.Add(result)
		if err := c.show(result); err != nil {
			return err
		}
	}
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

const seeDoctor = "'ringbench doctor' says what to change."

// show prints what should not wait for the end of a sweep.
func (c ab) show(result report.Result) error {
	render.ClearProgress()
	switch {
	case *c.json:
		return nil
	case *c.benchstat:
		return render.Warnings(os.Stderr, result)
	case c.workloads.tour.on:
		return nil
	}
	return render.Table(os.Stdout, result)
}

// checkCombination refuses flags that would have no effect.
func (c ab) checkCombination() error {
	if err := c.workloads.check(*c.load != ""); err != nil {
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
func (c ab) plans(backends []string) (plans []rounds.Plan, err error) {
	sweep, err := c.workloads.sweep(*c.server, *c.load)
	if err != nil {
		return nil, err
	}
	if *c.load != "" && !cli.Given(c.flags, "rounds") {
		*c.rounds = loadCommandRounds
	}
	c.workloads.tour.shorten(c.duration, c.rounds)
	for _, w := range sweep {
		plan := rounds.Plan{Workload: w, Rounds: *c.rounds, Duration: *c.duration, Count: *c.count}
		for _, backend := range backends {
			plan.Servers = append(plan.Servers, serverFor(w, backend))
		}
		if err := plan.Check(); err != nil {
			return nil, err
		}
		plans = append(plans, plan)
	}
	return plans, nil
}
