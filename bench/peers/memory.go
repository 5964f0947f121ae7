package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/ringloop/ringloop/bench/internal/cli"
	"github.com/ringloop/ringloop/bench/internal/render"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/stats"
)

func memoryCommand(f *flag.FlagSet) func(context.Context) error {
	var (
		libraries = librariesFlag(f)
		from      = cli.Flag(f, "from", "5000", "`number` of connections at the first reading", cli.Count)
		to        = cli.Flag(f, "to", "15000", "`number` of connections at the second", cli.Count)
		count     = cli.Flag(f, "rounds", "3", "`number` of fresh processes for each library", cli.Count)
	)
	return func(ctx context.Context) error {
		if *to <= *from {
			return cli.Usagef("-to must be more than -from")
		}
		machine := report.ThisMachine()
		rows := []string{"\tresident bytes per idle connection"}
		for _, l := range usable(*libraries, &machine) {
			var costs []float64
			for range *count {
				cost, err := serverFor(l, report.Workload{Loops: 1, Size: 64}).IdleMemory(ctx, *from, *to)
				if err != nil {
					return err
				}
				costs = append(costs, cost)
			}
			rows = append(rows, fmt.Sprintf("%s\t%.0f", l.Name, stats.Median(costs)))
		}
		fmt.Printf("%s\n\ngrowth from %d to %d connections that each echoed once; median of %d\n\n%s", machine, *from, *to, *count, render.Columns(rows))
		return nil
	}
}
