package echo

import (
	"encoding/json"
	"os"
	"os/signal"
	"syscall"

	"github.com/ringloop/ringloop/reactor"
)

// CountSignal makes a server print its Counters on standard output, as a line of JSON.
const CountSignal = syscall.SIGUSR1

// Counters are totals since the server started.
type Counters struct {
	SelectorCalls uint64 `json:"selector_calls"`
	TasksRun      uint64 `json:"tasks_run"`
}

func countRequests() (asked <-chan os.Signal, stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, CountSignal)
	return signals, func() { signal.Stop(signals) }
}

func printCounters(s reactor.Stats) error {
	return json.NewEncoder(os.Stdout).Encode(Counters{SelectorCalls: s.SelectorCalls, TasksRun: s.TasksRun})
}
