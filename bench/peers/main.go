// Peers measures ringloop's echo server beside the same server on net, gnet,
// netpoll and nbio, and draws charts. It is a module of its own so that ringloop
// depends on none of them. See docs/ringbench.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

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
	return func(context.Context) error {
		file, err := os.Open(f.Arg(0))
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		saved, err := report.Read(file)
		if err != nil {
			return fmt.Errorf("%s: %w", f.Arg(0), err)
		}
		return chart.Save(saved, *out)
	}
}
