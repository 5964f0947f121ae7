//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/ringloop/ringloop/bench/internal/child"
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

	maxWorkloads = 1000

	// loadCommandRounds is the default under -load, whose runs take seconds each.
	loadCommandRounds = 10
)

// ab holds the command's flags.
type ab struct {
	flags *flag.FlagSet

	a, b                          *string
	kinds                         *[]report.Kind
	conns, sizes, pipeline, loops *[]int
	duration                      *time.Duration
	rounds                        *int
	fileSize                      *int
	dir                           *string
	server, load                  *string
	count                         **regexp.Regexp
	json, benchstat               *bool
}

func abCommand(f *flag.FlagSet) func(context.Context) error {
	backend, counts := cli.OneOf(ioURing, epoll), cli.ListOf(cli.Count)
	return ab{
		flags:     f,
		a:         cli.Flag(f, "a", ioURing, "`backend` of side A: io_uring or epoll", backend),
		b:         cli.Flag(f, "b", epoll, "`backend` of side B", backend),
		kinds:     cli.Flag(f, "workload", "echo", "`list` of workloads: echo (lasting connections), churn (connect, echo, disconnect),\ntasks (echo under a flood of tasks), file (random direct reads)", cli.ListOf(cli.OneOf(report.Echo, report.Churn, report.Tasks, report.File))),
		conns:     cli.Flag(f, "conns", "256", "`list` of connection counts, such as 1,64,1024", counts),
		sizes:     cli.Flag(f, "size", "64", "`list` of message sizes, such as 64,16KiB; for file, the default is 4KiB", cli.ListOf(cli.Size)),
		pipeline:  cli.Flag(f, "pipeline", "1", "`list` of requests in flight on each connection; for file, on each loop, and the default is 64", counts),
		loops:     cli.Flag(f, "loops", "1", "`list` of loop counts; the server gets a CPU for each loop", counts),
		duration:  f.Duration("duration", 26*time.Second, "time under load for each workload, both sides together"),
		rounds:    f.Int("rounds", 24, fmt.Sprintf("`number` of paired rounds for each workload, at least %d;\nwith -load the default is %d", stats.MinPairs, loadCommandRounds)),
		dir:       f.String("dir", os.TempDir(), "`folder`, on a disk, for the temporary file of the file workload"),
		fileSize:  cli.Flag(f, "file-size", "256MiB", "`size` of that file", cli.Size),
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
	file, err := c.supplyFile(ctx, plans)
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
	}
	return render.Table(os.Stdout, result)
}

// checkCombination refuses flags that would have no effect.
func (c ab) checkCombination() error {
	for _, name := range []string{"workload", "conns", "size", "pipeline", "duration"} {
		if *c.load != "" && cli.Given(c.flags, name) {
			return fmt.Errorf("-%s shapes the built-in load, which -load replaces", name)
		}
	}
	for _, name := range []string{"dir", "file-size"} {
		if cli.Given(c.flags, name) && !slices.Contains(*c.kinds, report.File) {
			return fmt.Errorf("-%s needs -workload file", name)
		}
	}
	if cli.Given(c.flags, "conns") && slices.Equal(*c.kinds, []report.Kind{report.File}) {
		return errors.New("-workload file has no connections for -conns; -pipeline sets its depth")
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
	sweep := []report.Workload{{Kind: report.Command, Server: *c.server, Load: *c.load}}
	if *c.load == "" {
		sweep = nil
		for _, kind := range *c.kinds {
			sweep = append(sweep, c.sweepOf(kind)...)
		}
	} else if !cli.Given(c.flags, "rounds") {
		*c.rounds = loadCommandRounds
	}
	sweep = vary(sweep, *c.loops, func(w *report.Workload, n int) { w.Loops = n })
	if len(sweep) > maxWorkloads {
		return nil, fmt.Errorf("the lists make more than %d workloads", maxWorkloads)
	}
	for _, w := range sweep {
		if (w.Kind == report.Tasks || w.Kind == report.File) && *c.server != "" {
			return nil, fmt.Errorf("-workload %s needs the built-in server, which -server replaces", w.Kind)
		}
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

// sweepOf returns the workloads of one kind.
func (c ab) sweepOf(kind report.Kind) []report.Workload {
	if kind == report.File {
		return c.fileSweep()
	}
	sweep := []report.Workload{{Kind: kind, Server: *c.server}}
	sweep = vary(sweep, *c.conns, func(w *report.Workload, n int) { w.Conns = n })
	sweep = vary(sweep, *c.sizes, func(w *report.Workload, n int) { w.Size = n })
	return vary(sweep, *c.pipeline, func(w *report.Workload, n int) { w.Pipeline = n })
}

// vary returns each workload with each of the values. It stops just past the bound.
func vary[T any](sweep []report.Workload, values []T, set func(*report.Workload, T)) (varied []report.Workload) {
	for _, w := range sweep {
		for _, v := range values {
			set(&w, v)
			varied = append(varied, w)
			if len(varied) > maxWorkloads {
				return varied
			}
		}
	}
	return varied
}

func serverFor(w report.Workload, backend string) rounds.Server {
	if w.Server != "" {
		return rounds.Server{Name: backend, Command: child.Command{Shell: w.Server, Env: []string{"RINGLOOP_BACKEND=" + backend}}}
	}
	if w.Kind == report.File {
		return rounds.Server{Name: backend, Command: readerFor(w, backend), Counts: true}
	}
	args := []string{"serve", "-backend", backend, "-addr", "127.0.0.1:0", "-loops", fmt.Sprint(w.Loops)}
	if w.Kind == report.Tasks {
		args = append(args, "-flood")
	}
	return rounds.Server{Name: backend, Command: child.Command{Args: args}, Counts: true}
}
