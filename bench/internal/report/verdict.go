package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ringloop/ringloop/bench/internal/stats"
)

// Verdict names the side that serves more requests per second of server CPU.
type Verdict string

// The verdicts.
const (
	AWins        Verdict = "a"
	BWins        Verdict = "b"
	NoDifference Verdict = "no difference"
)

// Judge compares the result's two servers. If the run was too short, or too few rounds
// measured both, it gives a warning and no verdict.
func (r *Result) Judge() {
	r.WarnIfTooShort()
	if r.TooShort {
		return
	}
	ratio, ok := r.Servers[0].Over(r.Servers[1])
	if !ok {
		r.Warnings = append(r.Warnings, "There is no verdict: too few rounds measured the CPU time of both servers.")
		return
	}
	r.conclude(ratio)
	r.judgeTasks(stats.Ratio)
}

// conclude sets the verdict that follows from the ratio of A to B.
func (r *Result) conclude(ratio stats.Interval) {
	const wins = "%s wins: it serves %.1f%% more requests per CPU-second than %s."
	r.Ratio, r.Verdict = &ratio, verdictOf(ratio)
	switch a, b, inverse := r.side(0), r.side(1), ratio.Inverse(); r.Verdict {
	case AWins:
		r.Summary = fmt.Sprintf(wins, a, percent(ratio.Estimate), b)
	case BWins:
		r.Summary = fmt.Sprintf(wins, b, percent(inverse.Estimate), a)
	case NoDifference:
		r.Summary = fmt.Sprintf("No difference found: neither %s nor %s is clearly more than 1%% ahead.", a, b)
		if hidden := percent(max(ratio.High, inverse.High)); hidden > 5 {
			r.Summary += fmt.Sprintf(" A gap of up to %.0f%% could hide in the noise; more rounds or a quieter machine would tell.", hidden)
		}
	}
}

func verdictOf(aOverB stats.Interval) Verdict {
	switch {
	case aOverB.Above():
		return AWins
	case aOverB.Inverse().Above():
		return BWins
	}
	return NoDifference
}

func (r *Result) side(i int) string { return sideName(i, r.Servers[i].Name) }

func sideName(i int, name string) string { return fmt.Sprintf("%c (%s)", 'A'+i, name) }

func percent(ratio float64) float64 { return 100 * (ratio - 1) }

const (
	// Saturated is how busy a thread must be to count as a limit. It is short of 1
	// because on a shared machine no thread gets all of the time.
	Saturated = 0.85

	// clearlyIdler is how much less busy than the load a waiting server is.
	clearlyIdler = 0.1
)

func waitedForLoad(serverBusy, loadBusy float64) bool {
	return loadBusy >= Saturated && serverBusy <= loadBusy-clearlyIdler
}

// WarnIfUnmeasured notes the servers that used no CPU time in some round.
func (r *Result) WarnIfUnmeasured() {
	for _, s := range r.Servers {
		if slices.ContainsFunc(s.Rounds, Sample.unmeasured) {
			r.Warnings = append(r.Warnings, "The "+s.Name+" server used no CPU time in some rounds, which are left out of the comparison. "+
				"Check that the load reaches it.")
		}
	}
}

// WarnIfLoadBound notes the servers that spent time waiting for a load with none
// to spare. A busy load alone proves nothing: on loopback it does as much kernel
// work as the server, so both are often flat out together.
func (r *Result) WarnIfLoadBound() {
	var waiting []string
	for _, s := range r.Servers {
		if m := s.Median; waitedForLoad(m.ServerBusy, m.LoadBusy) {
			waiting = append(waiting, fmt.Sprintf("%s (server %.0f%% busy, load %.0f%%)", s.Name, 100*m.ServerBusy, 100*m.LoadBusy))
		}
	}
	if len(waiting) > 0 {
		r.Warnings = append(r.Warnings, "The load generator was the bottleneck for "+strings.Join(waiting, ", ")+
			". Requests per second and latency show its limit, not the server's. CPU per request is still the server's own, at this load.")
	}
}
