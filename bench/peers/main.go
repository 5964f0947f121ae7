// Peers measures ringloop's echo server beside the same server on net, gnet,
// netpoll and nbio, and draws charts. It is a module of its own so that ringloop
// depends on none of them. See docs/ringbench.md.
package main

import (
	"context"
	"flag"

	"github.com/ringloop/ringloop/bench/internal/cli"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/peers/chart"
)

func main() {
	cli.Main("peers",
		cli.Command{Name: "compare", Summary: "measure every library on every workload; the default command", Define: compareCommand},
		cli.Command{Name: "memory", Summary: "measure what an idle connection costs each library", Define: memoryCommand},
		cli.Command{Name: "chart", Operand: "REPORT", Summary: "draw a saved report of ringbench or of compare", Define: chartCommand},
		cli.Command{Name: "serve", Summary: "run one library's echo server", Define: serveCommand},
	)
}

func chartCommand(f *flag.FlagSet) func(context.Context) error {
	out := f.String("o", "chart.svg", "`file` to draw into: .svg, .png or .pdf")
	return func(ctx context.Context) error {
		if err := cli.CheckOutput(*out, f.Arg(0)); err != nil {
			return err
		}
		return cli.Interruptibly(ctx, func() error {
			saved, err := report.Open(f.Arg(0))
			if err != nil {
				return err
			}
			return chart.Save(saved.Report, *out)
		})
	}
}
