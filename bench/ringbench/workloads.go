//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ringloop/ringloop/bench/internal/child"
	"github.com/ringloop/ringloop/bench/internal/cli"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/rounds"
)

const maxWorkloads = 1000

var allKinds = append(slices.Clone(servedKinds), report.File)

const workloadUsage = "`list` of workloads: echo (lasting connections), churn (connect, echo, disconnect),\n" +
	"tasks (echo under a flood of tasks), http (GET of one page), ws (WebSocket echo), tls (echo),\n" +
	"relay (a TCP proxy), udp (datagram echo), broadcast (one message to all), file (random direct reads)"

// workloadFlags holds the flags of ab that say what work to measure.
type workloadFlags struct {
	flags *flag.FlagSet
	tour  *tour

	kinds                         *[]report.Kind
	conns, sizes, pipeline, loops *[]int
	fileSize                      *int
	dir, path                     *string
}

func declareWorkloads(f *flag.FlagSet) workloadFlags {
	counts := cli.ListOf(cli.Count)
	return workloadFlags{
		flags:    f,
		tour:     declareTour(f),
		kinds:    cli.Flag(f, "workload", "echo", workloadUsage, cli.ListOf(cli.OneOf(allKinds...))),
		conns:    cli.Flag(f, "conns", "256", "`list` of connection counts, such as 1,64,1024", counts),
		sizes:    cli.Flag(f, "size", "64", "`list` of message sizes, such as 64,16KiB; for file, the default is 4KiB", cli.ListOf(cli.Size)),
		pipeline: cli.Flag(f, "pipeline", "1", "`list` of requests in flight on each connection; for file, on each loop, and the default is 64", counts),
		loops:    cli.Flag(f, "loops", "1", "`list` of loop counts; the server gets a CPU for each loop", counts),
		path:     f.String("path", "", "`path` that the http and ws workloads ask for; the default is /"),
		dir:      f.String("dir", os.TempDir(), "`folder`, on a disk, for the temporary file of the file workload"),
		fileSize: cli.Flag(f, "file-size", "256MiB", "`size` of that file", cli.Size),
	}
}

// check refuses flags that would have no effect.
func (c workloadFlags) check(ownLoad bool) error {
	if err := c.tour.check(); err != nil {
		return err
	}
	for _, name := range []string{"workload", "conns", "size", "pipeline", "path", "duration"} {
		if ownLoad && cli.Given(c.flags, name) {
			return fmt.Errorf("-%s shapes the built-in load, which -load replaces", name)
		}
	}
	kinds := c.chosenKinds()
	switch {
	case cli.Given(c.flags, "conns") && slices.Equal(kinds, []report.Kind{report.File}):
		return errors.New("-workload file has no connections for -conns; -pipeline sets its depth")
	case cli.Given(c.flags, "size") && slices.Contains(kinds, report.HTTP) && c.ownServer():
		return errOwnPage
	}
	return cmp.Or(
		onlyFor(c.flags, "dir", kinds, report.File),
		onlyFor(c.flags, "file-size", kinds, report.File),
		onlyFor(c.flags, "path", kinds, report.HTTP, report.WebSocket),
	)
}

var errOwnPage = errors.New("-size does not apply to your own HTTP server, which decides what it answers; -path chooses the page")

// ownServer reports whether either side runs a command of the user's.
func (c workloadFlags) ownServer() bool {
	return slices.ContainsFunc([]string{"server", "server-a", "server-b"}, func(name string) bool {
		return cli.Given(c.flags, name) && c.flags.Lookup(name).Value.String() != ""
	})
}

// sweep returns every combination that the flags ask for. The commands are the
// user's own server and load, or empty for the built-in ones.
func (c workloadFlags) sweep(server, load string) ([]report.Workload, error) {
	sweep := []report.Workload{{Kind: report.Command, Load: load}}
	if load == "" {
		sweep = nil
		for _, kind := range c.chosenKinds() {
			sweep = append(sweep, c.sweepOf(kind)...)
		}
	}
	sweep = vary(sweep, *c.loops, func(w *report.Workload, n int) { w.Loops, w.Server = n, server })
	if len(sweep) > maxWorkloads {
		return nil, fmt.Errorf("the lists make more than %d workloads", maxWorkloads)
	}
	if c.tour.on {
		return c.tour.admit(sweep)
	}
	for _, w := range sweep {
		if err := checkServer(w); err != nil {
			return nil, err
		}
	}
	return sweep, nil
}

func (c workloadFlags) chosenKinds() []report.Kind {
	if c.tour.on {
		return allKinds
	}
	return *c.kinds
}

// supply gives the plans what they need of this machine, and returns those that can run.
// The caller closes the file, which may be nil.
func (c workloadFlags) supply(ctx context.Context, plans []rounds.Plan, out *report.Report) ([]rounds.Plan, *os.File, error) {
	file, err := c.supplyFile(ctx, plans)
	if !c.tour.on || ctx.Err() != nil {
		return plans, file, err
	}
	out.Tour = &c.tour.Tour
	if err != nil {
		plans, err = c.tour.skipFiles(plans, err)
	}
	return plans, file, err
}

// sweepOf returns the workloads of one kind.
func (c workloadFlags) sweepOf(kind report.Kind) []report.Workload {
	if kind == report.File {
		return c.fileSweep()
	}
	sweep := []report.Workload{{Kind: kind}}
	if kind == report.HTTP || kind == report.WebSocket {
		sweep[0].Path = *c.path
	}
	sweep = vary(sweep, *c.conns, func(w *report.Workload, n int) { w.Conns = n })
	if kind != report.HTTP || !c.ownServer() {
		sweep = vary(sweep, *c.sizes, func(w *report.Workload, n int) { w.Size = n })
	}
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

// checkServer returns an error if w has a server of the user's that cannot serve it.
func checkServer(w report.Workload) error {
	switch relays := strings.Contains(w.Server, rounds.UpstreamPlaceholder); {
	case w.Server == "":
	case w.Kind == report.Tasks || w.Kind == report.File:
		return fmt.Errorf("-workload %s needs the built-in server, which -server replaces", w.Kind)
	case w.Kind == report.Relay && !relays:
		return errors.New("-workload relay needs {upstream} in the server's command, for the address to relay to")
	case w.Kind != report.Relay && relays:
		return errors.New("{upstream} in the server's command needs -workload relay")
	}
	return nil
}

// serverFor returns the server of a workload that has passed checkServer.
func serverFor(w report.Workload, backend string) rounds.Server {
	if w.Server != "" {
		return rounds.Server{Name: backend, Command: child.Command{Shell: w.Server, Env: []string{"RINGLOOP_BACKEND=" + backend}}}
	}
	if w.Kind == report.File {
		return rounds.Server{Name: backend, Command: readerFor(w, backend), Counts: true}
	}
	args := []string{"serve", "-backend", backend, "-addr", "127.0.0.1:0", "-loops", fmt.Sprint(w.Loops)}
	if w.Kind != report.Command {
		args = append(args, "-workload", string(w.Kind))
	}
	switch {
	case w.Kind == report.HTTP && w.Size > 0:
		args = append(args, "-size", fmt.Sprint(w.Size))
	case w.Kind == report.Relay:
		args = append(args, "-upstream", rounds.UpstreamPlaceholder)
	}
	return rounds.Server{Name: backend, Command: child.Command{Args: args}, Counts: true}
}
