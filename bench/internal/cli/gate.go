package cli

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/ringloop/ringloop/bench/internal/render"
	"github.com/ringloop/ringloop/bench/internal/report"
)

// The exit codes of -max-regression.
const (
	exitRegressed = 3
	exitUnjudged  = 4
)

// codedError ends the program with an exit code of its own.
type codedError struct {
	error
	code int
}

// MaxRegression declares the flag -max-regression. Its value is negative unless it is given.
func MaxRegression(flags *flag.FlagSet) *float64 {
	limit := -1.0
	usage := fmt.Sprintf("`share`, such as 5%%: exit with %d if B is clearly more than this behind A, the baseline,\nand with %d if there is no verdict", exitRegressed, exitUnjudged)
	flags.Func("max-regression", usage, func(text string) (err error) {
		limit, err = share(text)
		return err
	})
	return &limit
}

func share(text string) (float64, error) {
	number, isPercent := strings.CutSuffix(text, "%")
	v, err := strconv.ParseFloat(number, 64)
	if isPercent {
		v /= 100
	}
	if err != nil || !(v >= 0 && v < 1) {
		return 0, errors.New("want a share below 100%, such as 5% or 0.05")
	}
	return v, nil
}

// NoteUnclear says on standard error which results passed their Gate unclearly, since the
// exit code will not tell.
func NoteUnclear(results ...report.Result) {
	for _, r := range results {
		if r.Gate != nil && r.Gate.Outcome == report.Unclear {
			fmt.Fprintln(os.Stderr, render.Plain(r.Workload.String()+": "+r.Gate.Summary))
		}
	}
}

// GateError returns the error that makes Main exit as -max-regression promises, or nil if
// there are results and each has passed its Gate.
func GateError(results []report.Result) error {
	code, failures := exitUnjudged, []error(nil)
	for _, r := range results {
		switch workload := render.Plain(r.Workload.String()); {
		case r.Gate == nil:
			failures = append(failures, errors.New(workload+": there is no verdict"))
		case r.Gate.Outcome == report.Regressed:
			code = exitRegressed
			fallthrough
		case r.Gate.Outcome == report.Unjudged:
			failures = append(failures, errors.New(workload+": "+render.Plain(r.Gate.Summary)))
		}
	}
	if len(results) == 0 {
		failures = append(failures, errors.New("no workload was compared, so there is no verdict"))
	}
	if failures == nil {
		return nil
	}
	return codedError{errors.Join(failures...), code}
}
