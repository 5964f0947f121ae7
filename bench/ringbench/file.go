//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"

	"github.com/ringloop/ringloop/bench/internal/child"
	"github.com/ringloop/ringloop/bench/internal/cli"
	"github.com/ringloop/ringloop/bench/internal/disk"
	"github.com/ringloop/ringloop/bench/internal/echo"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/rounds"
	"github.com/ringloop/ringloop/reactor"
)

const (
	readerName = "file-reader"
	readDepth  = 64
)

// fileSweep returns the file workloads, which have defaults of their own and no connections.
func (c workloadFlags) fileSweep() []report.Workload {
	sweep := []report.Workload{{Kind: report.File, Size: disk.Block, Pipeline: readDepth, FileSize: int64(*c.fileSize)}}
	if cli.Given(c.flags, "size") {
		sweep = vary(sweep, *c.sizes, func(w *report.Workload, n int) { w.Size = n })
	}
	if cli.Given(c.flags, "pipeline") {
		sweep = vary(sweep, *c.pipeline, func(w *report.Workload, n int) { w.Pipeline = n })
	}
	return sweep
}

// supplyFile gives the servers of the file workloads their file, which is nil if there are none.
func (c workloadFlags) supplyFile(ctx context.Context, plans []rounds.Plan) (f *os.File, err error) {
	for _, plan := range plans {
		if plan.Workload.Kind != report.File {
			continue
		}
		if f == nil {
			f, err = disk.Create(ctx, *c.dir, plan.Workload.FileSize)
		}
		if err != nil {
			return nil, fmt.Errorf("-workload file: %w\nName a folder on a disk with -dir", err)
		}
		for i := range plan.Servers {
			plan.Servers[i].Command.Stdin = f
		}
	}
	return f, nil
}

func readerFor(w report.Workload, backend string) child.Command {
	return child.Command{Args: []string{
		readerName, "-backend", backend, "-loops", fmt.Sprint(w.Loops),
		"-depth", fmt.Sprint(w.Pipeline), "-size", fmt.Sprint(w.Size), "-file-size", fmt.Sprint(w.FileSize),
	}}
}

// readerCommand is the server of a file workload. Its standard input is the file.
func readerCommand(f *flag.FlagSet) func(context.Context) error {
	var backend reactor.Backend
	f.TextVar(&backend, "backend", reactor.Auto, "")
	loops, depth := cli.Flag(f, "loops", "1", "", cli.Count), cli.Flag(f, "depth", "1", "", cli.Count)
	size, fileSize := cli.Flag(f, "size", "4KiB", "", cli.Size), cli.Flag(f, "file-size", "4KiB", "", cli.Size)
	return func(ctx context.Context) (err error) {
		cfg := disk.Config{Loops: *loops, Depth: *depth, Size: *size, FileSize: int64(*fileSize)}
		if err := cfg.Check(); err != nil {
			return cli.Usage(err)
		}
		reader, err := disk.NewReader(os.Stdin, backend, cfg)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, reader.Group.Close()) }()
		asked, stop := echo.CountRequests() // Before listening: ab may ask from then on.
		defer stop()
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		ctx, served := context.WithCancelCause(ctx)
		go func() { served(reader.Serve(ln)) }()
		if err := echo.PrintCounters(ctx, reader.Group, asked); err != nil {
			return err
		}
		return context.Cause(ctx)
	}
}
