package render

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/ringloop/ringloop/bench/internal/report"
)

// Progress returns a function that shows how far a sweep's workload has got, on
// standard error if that is a terminal.
func Progress(w report.Workload, index, workloads int) func(done, total int) {
	const width = 20
	return func(done, total int) {
		fraction := (float64(index) + float64(done)/float64(total)) / float64(workloads)
		filled := int(width * fraction)
		redraw(fmt.Sprintf("%s%s %2.0f%%  %s", strings.Repeat("█", filled), strings.Repeat("░", width-filled), 100*fraction, Plain(w.String())))
	}
}

// Countdown shows the progress of a workload that takes d, until stop is called.
func Countdown(w report.Workload, d time.Duration) (stop func()) {
	show, start, stopped := Progress(w, 0, 1), time.Now(), make(chan struct{})
	go func() {
		for tick := time.Tick(250 * time.Millisecond); ; {
			select {
			case <-tick:
				show(int(min(time.Since(start), d)), int(d))
			case <-stopped:
				return
			}
		}
	}()
	return func() {
		stopped <- struct{}{}
		ClearProgress()
	}
}

// ClearProgress removes the line.
func ClearProgress() { redraw("") }

func redraw(line string) {
	if width, ok := terminalWidth(); ok {
		fmt.Fprintf(os.Stderr, "\r%.*s\x1b[K", int(width-1), line) // A line that wraps cannot be redrawn.
	}
}
