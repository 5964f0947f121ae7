//go:build linux

package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ringloop/ringloop/bench/internal/cli"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/rounds"
)

// The defaults for each workload of a tour, which make about two minutes in all.
const (
	tourDuration = 9 * time.Second
	tourRounds   = 16
)

// tour is the -tour flag: a sweep of every kind of workload, which passes over
// those that cannot run here.
type tour struct {
	report.Tour
	flags *flag.FlagSet
	on    bool
}

func declareTour(f *flag.FlagSet) *tour {
	t := &tour{flags: f}
	f.BoolVar(&t.on, "tour", false, fmt.Sprintf("measure every workload briefly, and print one table;\n-duration then defaults to %v, and -rounds to %d", tourDuration, tourRounds))
	return t
}

// check refuses the flags that would make it something other than a tour.
func (t *tour) check() error {
	for _, name := range []string{"workload", "server", "server-a", "server-b", "load", "latency", "rates", "budget"} {
		if t.on && cli.Given(t.flags, name) {
			return fmt.Errorf("-tour cannot be combined with -%s: it compares the CPU time of every built-in workload", name)
		}
	}
	return nil
}

// admit returns the workloads that can run, and notes the others.
func (t *tour) admit(sweep []report.Workload) ([]report.Workload, error) {
	sweep = slices.DeleteFunc(sweep, func(w report.Workload) bool {
		err := rounds.CheckWorkload(w)
		if err != nil {
			t.skip(w, err)
		}
		return err != nil
	})
	return sweep, t.checkLeft(len(sweep))
}

// skipFiles takes out the plans that need the file which could not be made.
func (t *tour) skipFiles(plans []rounds.Plan, why error) ([]rounds.Plan, error) {
	plans = slices.DeleteFunc(plans, func(p rounds.Plan) bool {
		if p.Workload.Kind == report.File {
			t.skip(p.Workload, why)
		}
		return p.Workload.Kind == report.File
	})
	return plans, t.checkLeft(len(plans))
}

func (t *tour) skip(w report.Workload, why error) {
	t.Skipped = append(t.Skipped, report.Skipped{Workload: w, Reason: strings.ReplaceAll(why.Error(), "\n", ". ")})
	if cli.Given(t.flags, "benchstat") { // Its format has no place for this.
		fmt.Fprintf(os.Stderr, "Not run (%s): %v.\n", w.Kind, why)
	}
}

func (t *tour) checkLeft(workloads int) error {
	if workloads == 0 {
		return errors.New("no workload of the tour can run: " + t.Skipped[0].Reason)
	}
	return nil
}
