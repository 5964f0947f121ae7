// Ringbench answers the question "is io_uring worth it on this machine?". It runs
// the same server on ringloop's two back ends and says which is cheaper, by how
// much, and how sure that is. See docs/ringbench.md.
package main

import "github.com/ringloop/ringloop/bench/internal/cli"

func main() {
	cli.Main("ringbench", append(measuringCommands,
		cli.Command{Name: "serve", Summary: "run an echo server, or that of another workload", Define: serveCommand},
		cli.Command{Name: "report", Operand: "FILE [FILE]", Summary: "show a saved report, or compare two; - is standard input", Define: reportCommand},
	)...)
}
