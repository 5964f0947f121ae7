package report

import (
	"fmt"
	"slices"

	"github.com/ringloop/ringloop/bench/internal/stats"
)

// TaskRate compares the tasks that two servers ran a second. Tasks fill whatever time the
// requests leave, so a server can be slower and show it only here.
type TaskRate struct {
	Ratio   stats.Interval `json:"ratio"` // A's over B's.
	Verdict Verdict        `json:"verdict"`
}

// TasksPerSecond is the figure that a TaskRate compares.
func TasksPerSecond(s Sample) float64 { return s.TasksPerSecond }

// judgeTasks adds the TaskRate to a result that has its verdict, if every round ran tasks.
func (r *Result) judgeTasks(over func(a, b []float64) stats.Interval) {
	a, b := r.Servers[0].Each(TasksPerSecond), r.Servers[1].Each(TasksPerSecond)
	if slices.Contains(a, 0) || slices.Contains(b, 0) {
		return
	}
	ratio := over(a, b)
	r.TaskRate = &TaskRate{Ratio: ratio, Verdict: verdictOf(ratio)}
	finding := map[Verdict]string{AWins: r.side(0) + " wins", BWins: r.side(1) + " wins", NoDifference: "neither is clearly ahead"}
	r.Summary += fmt.Sprintf(" That is for requests. In tasks a second %s: A/B = %.3f (95%% interval %.3f to %.3f).",
		finding[r.TaskRate.Verdict], ratio.Estimate, ratio.Low, ratio.High)
}
