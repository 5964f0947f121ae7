package echo

import (
	"context"
	"encoding/json"
	"os"
	"os/signal"

	"github.com/ringloop/ringloop/reactor"
)

// Counters are totals since the server started.
type Counters struct {
	SelectorCalls uint64 `json:"selector_calls"`
	TasksRun      uint64 `json:"tasks_run"`
}

// CountRequests catches CountSignal until stop is called.
func CountRequests() (asked <-chan os.Signal, stop func()) {
	signals := make(chan os.Signal, 1)
	notifyCount(signals)
	return signals, func() { signal.Stop(signals) }
}

// PrintCounters prints the group's Counters whenever it is asked, until ctx ends.
func PrintCounters(ctx context.Context, group *reactor.Group, asked <-chan os.Signal) (err error) {
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-asked:
			s := group.Stats()
			err = json.NewEncoder(os.Stdout).Encode(Counters{SelectorCalls: s.SelectorCalls, TasksRun: s.TasksRun})
		}
	}
	return err
}
