package main

import "github.com/ringloop/ringloop/bench/internal/cli"

// measuringCommands are those that need Linux. The first is the default.
var measuringCommands = []cli.Command{
	{Name: "ab", Summary: "compare two back ends; the default command", Define: abCommand},
	{Name: "load", Summary: "drive any server of a workload, such as an echo", Define: loadCommand},
	{Name: "doctor", Summary: "say whether io_uring works here, and if not, why", Define: doctorCommand},
	{Name: readerName, Define: readerCommand},
}
