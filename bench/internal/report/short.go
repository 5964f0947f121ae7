package report

import (
	"fmt"
	"time"

	"github.com/ringloop/ringloop/bench/internal/stats"
)

// A round that falls short of these measures how a server starts, not how it runs. The
// interval cannot show that, since every round errs in the same way.
const (
	shortestRound = 10 * time.Millisecond
	fewestBursts  = 2                // The load opens with one burst, however short its time.
	leastCPU      = time.Millisecond // The user's own load may take its time without reaching the server.
)

// Shortfall says in what way some server's median round measured too little for a
// comparison. It is empty if all measured enough.
func (r *Result) Shortfall() string {
	w := r.Workload
	fewest := float64(fewestBursts * w.Conns * w.Pipeline)
	if w.Kind == File {
		fewest = float64(fewestBursts * w.Loops * w.Pipeline)
	}
	for _, s := range r.Servers {
		m, round := s.Median, "a round of "+s.Name
		cpu := stats.Per(m.Requests, Efficiency(m)) // 0 has a warning of its own.
		switch {
		case m.Seconds < shortestRound.Seconds():
			return fmt.Sprintf("%s lasted %v, and needs %v", round, roughly(m.Seconds), shortestRound)
		case m.Requests < fewest:
			return fmt.Sprintf("%s had %.0f requests, and needs %.0f, twice those in flight", round, m.Requests, fewest)
		case w.Kind == Command && cpu > 0 && cpu < leastCPU.Seconds():
			return fmt.Sprintf("%s took %v of its CPU time, and needs %v", round, roughly(cpu), leastCPU)
		}
	}
	return ""
}

// WarnIfTooShort sets TooShort if there is a Shortfall, and says how to make it up.
func (r *Result) WarnIfTooShort() {
	shortfall := r.Shortfall()
	if shortfall == "" || r.TooShort {
		return
	}
	remedy := "Raise -duration, or lower -rounds."
	if r.Workload.Kind == Command {
		remedy = "Have the -load command keep the server busy for a second or more."
	}
	r.TooShort = true
	r.Warnings = append(r.Warnings, "The run was too short to name a winner: "+shortfall+". "+remedy)
}

// WithdrawShortVerdicts takes back the verdicts that rest on too little, as earlier versions gave them.
func (r *Report) WithdrawShortVerdicts() {
	for i := range r.Results {
		if result := &r.Results[i]; result.Ratio != nil && result.Shortfall() != "" {
			result.WarnIfTooShort()
			r.Verdict, result.Verdict, result.Ratio, result.Summary = "", "", nil, ""
		}
	}
}

func roughly(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Truncate(time.Microsecond)
}
