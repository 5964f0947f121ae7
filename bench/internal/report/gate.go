package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ringloop/ringloop/bench/internal/stats"
)

// Gate is the outcome of holding B to a limit on how far it may fall behind A, the baseline.
type Gate struct {
	MaxRegression float64 `json:"max_regression"` // A share of 1.
	Outcome       Outcome `json:"outcome"`
	Summary       string  `json:"summary"`
}

// Outcome says how a result fared at the gate.
type Outcome string

// The outcomes.
const (
	Passed    Outcome = "passed"
	Unclear   Outcome = "unclear" // The interval reaches both sides of the limit.
	Regressed Outcome = "regressed"
	Unjudged  Outcome = "no verdict"
)

// bySeverity lists the outcomes from the best to the worst.
var bySeverity = []Outcome{Passed, Unclear, Unjudged, Regressed}

// ApplyGate sets the Gate of a result that has been judged. B has regressed if, even by the
// kindest end of the interval, it falls behind A by more than limit, a share of 1. That goes
// for requests per CPU-second, for tasks a second, and for the rate held within a latency budget.
func (r *Result) ApplyGate(limit float64) {
	outcome, findings := Passed, []string(nil)
	note := func(o Outcome, finding string) {
		if slices.Index(bySeverity, o) > slices.Index(bySeverity, outcome) {
			outcome = o
		}
		findings = append(findings, finding)
	}
	note(gateRatio("requests per CPU-second", r.Ratio, limit))
	if r.TaskRate != nil {
		note(gateRatio("tasks a second", &r.TaskRate.Ratio, limit))
	}
	if r.Latency != nil && r.Latency.Budget != nil {
		note(gateHeld(r.Latency.Curves, limit))
	}
	headline := map[Outcome]string{
		Passed:    "Passed: B is within %.4g%% of A, the baseline, or better. ",
		Unclear:   "Passed, but unclear: a regression of B beyond %.4g%% of A, the baseline, is neither shown nor ruled out. ",
		Unjudged:  "Failed: there is no verdict on whether B is within %.4g%% of A, the baseline. ",
		Regressed: "Failed: B has regressed by more than %.4g%% from A, the baseline. ",
	}[outcome]
	r.Gate = &Gate{MaxRegression: limit, Outcome: outcome, Summary: fmt.Sprintf(headline, 100*limit) + strings.Join(findings, " ")}
}

func gateRatio(figure string, aOverB *stats.Interval, limit float64) (Outcome, string) {
	if aOverB == nil {
		return Unjudged, "Their " + figure + " were not compared."
	}
	b := aOverB.Inverse()
	finding := fmt.Sprintf("B's %s differ by %+.1f%% (95%% interval %+.1f%% to %+.1f%%).",
		figure, percent(b.Estimate), percent(b.Low), percent(b.High))
	switch {
	case b.High < 1-limit && aOverB.Above(): // What is no difference to the verdict is none here.
		return Regressed, finding
	case b.Low < 1-limit:
		return Unclear, finding
	}
	return Passed, finding
}

func gateHeld(curves []Curve, limit float64) (Outcome, string) {
	if len(curves) != 2 || curves[0].Held == nil || curves[1].Held == nil {
		return Unjudged, "The rates that they hold within the latency budget were not compared."
	}
	a, b := curves[0].Held, curves[1].Held
	if a.Rate == 0 && b.Rate == 0 {
		return Unjudged, "Neither holds any rate within the latency budget."
	}
	finding := fmt.Sprintf("Within the latency budget B holds %s, and A %s.", heldRate(b.Rate), heldRate(a.Rate))
	switch {
	case b.High > 0 && b.High <= (1-limit)*a.Low, b.Rate == 0 && b.High > 0 && b.High <= a.Low:
		return Regressed, finding
	case b.Low < (1-limit)*a.Rate:
		return Unclear, finding
	}
	return Passed, finding
}
