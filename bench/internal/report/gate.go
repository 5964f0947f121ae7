package report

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
