// Ringbench answers the question "is io_uring worth it on this machine?". It runs
// the same server on ringloop's two back ends and says which is cheaper, by how
// much, and how sure that is. See docs/ringbench.md.
package main

import "github.com/ringloop/ringloop/bench/internal/cli"

func main() {
	cli.Main("ringbench",
		cli.Command{Name: "ab", Summary: "compare two back ends; the default command", Define: abCommand},
		cli.Command{Name: "serve", Summary: "run an echo server", Define: serveCommand},
		cli.Command{Name: "load", Summary: "drive any echo server", Define: loadCommand},
		cli.Command{Name: "doctor", Summary: "say whether io_uring works here, and if not, why", Define: doctorCommand},
		cli.Command{Name: readerName, Define: readerCommand},
	)
}
