package cli

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/bench/internal/report"
)

func TestShareIsAPercentageOrAFraction(t *testing.T) {
	for text, want := range map[string]float64{"5%": 0.05, "0.05": 0.05, "0": 0, "2.5%": 0.025} {
		got, err := share(text)
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"5", "100%", "-1%", "NaN", "%", "", "5%%"} {
		_, err := share(text)
		assert.Error(t, err, text)
	}
}

func TestWorstOutcomeSetsTheExitCode(t *testing.T) {
	code := func(outcomes ...report.Outcome) int {
		var results []report.Result
		for _, outcome := range outcomes {
			results = append(results, report.Result{Gate: &report.Gate{Outcome: outcome}})
		}
		coded, _ := errors.AsType[codedError](GateError(results))
		return coded.code
	}
	assert.Equal(t, 0, code(report.Passed, report.Unclear))
	assert.Equal(t, 3, code(report.Regressed, report.Unjudged, report.Passed))
	assert.Equal(t, 4, code(report.Passed, report.Unjudged))
	assert.Equal(t, 4, code())
	assert.Error(t, GateError([]report.Result{{}}))
}
