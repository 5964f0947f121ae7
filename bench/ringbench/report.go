package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/ringloop/ringloop/bench/internal/cli"
	"github.com/ringloop/ringloop/bench/internal/render"
	"github.com/ringloop/ringloop/bench/internal/report"
)

// view is a way to show one saved report, or the comparison of two.
type view struct {
	flag, usage string
	one         func(io.Writer, report.Saved) error
	two         func(io.Writer, *report.Comparison) error // Nil if it cannot.
}

var (
	textView = view{one: decoded(render.Text), two: render.ComparisonText}

	otherViews = []view{
		{
			"json", "print the report's JSON as it was saved, or the comparison of two as JSON",
			func(w io.Writer, s report.Saved) error { return s.Write(w) },
			func(w io.Writer, c *report.Comparison) error { return c.Write(w) },
		},
		{"markdown", "print Markdown, for a pull request", decoded(render.Markdown), render.ComparisonMarkdown},
		{"svg", "print the latency curves as an SVG picture", decoded(render.SVG), render.ComparisonSVG},
		{"benchstat", "print every round of one report in the format of benchstat", decoded(render.Benchstat), nil},
	}
)

func decoded(show func(io.Writer, *report.Report) error) func(io.Writer, report.Saved) error {
	return func(w io.Writer, s report.Saved) error { return show(w, s.Report) }
}

// showing is a command line of "ringbench report".
type showing struct {
	view
	files  []string
	output string  // Empty for standard output.
	limit  float64 // Of the gate; negative for none.
}

func reportCommand(f *flag.FlagSet) func(context.Context) error {
	var chosen []*bool
	for _, v := range otherViews {
		chosen = append(chosen, f.Bool(v.flag, false, v.usage))
	}
	output := f.String("o", "", "`file` to write in place of standard output")
	limit := cli.MaxRegression(f)
	return func(ctx context.Context) error {
		s := showing{view: textView, files: f.Args(), output: *output, limit: *limit}
		for i, v := range otherViews {
			if *chosen[i] && s.flag != "" {
				return cli.Usagef("-%s and -%s cannot be combined", s.flag, v.flag)
			} else if *chosen[i] {
				s.view = v
			}
		}
		if err := s.check(); err != nil {
			return err
		}
		return cli.Interruptibly(ctx, s.run)
	}
}

func (s showing) check() error {
	switch {
	case slices.Equal(s.files, []string{"-", "-"}):
		return cli.Usagef("standard input can be only one of the two reports")
	case len(s.files) == 2 && s.two == nil:
		return cli.Usagef("-%s takes one report", s.flag)
	}
	return cli.CheckOutput(s.output, s.files...)
}

func (s showing) run() error {
	var reports []report.Saved
	for _, file := range s.files {
		saved, err := report.Open(file)
		if err != nil {
			if slices.Contains([]string{".svg", ".md"}, filepath.Ext(file)) {
				err = fmt.Errorf("%w (to write that file, put -o before it)", err)
			}
			return errors.New(render.Plain(err.Error()))
		}
		reports = append(reports, saved)
	}
	show, gated := s.prepare(reports)
	var err error
	if s.output == "" || s.output == "-" {
		err = show(os.Stdout)
	} else {
		err = cli.WriteFile(s.output, show)
	}
	switch {
	case errors.Is(err, render.ErrNoCurves) && len(reports) == 2:
		return fmt.Errorf("the workloads that both reports have: %w", err)
	case errors.Is(err, render.ErrNoCurves):
		return fmt.Errorf("%s: %w", render.Plain(reports[0].Name), err)
	case err != nil || s.limit < 0:
		return err
	}
	if s.flag != "" || s.output != "" { // The text in a terminal has said it.
		cli.NoteUnclear(gated...)
	}
	return cli.GateError(gated)
}

// prepare returns what writes the output, and the results that the gate has judged.
func (s showing) prepare(reports []report.Saved) (show func(io.Writer) error, gated []report.Result) {
	if len(reports) == 2 {
		c := report.Compare(reports[0], reports[1])
		if s.limit >= 0 {
			gated = c.ApplyGate(s.limit)
		}
		return func(w io.Writer) error { return s.two(w, c) }, gated
	}
	reports[0].WithdrawShortVerdicts()
	if s.limit >= 0 {
		gated = gate(reports[0].Report, s.limit)
	}
	return func(w io.Writer) error { return s.one(w, reports[0]) }, gated
}

// gate judges each result of r, and returns those that must pass. A run that ended early cannot.
func gate(r *report.Report, limit float64) []report.Result {
	for i := range r.Results {
		r.Results[i].ApplyGate(limit)
	}
	if r.Unfinished == "" {
		return r.Results
	}
	rest := report.Workload{Kind: report.Command, Load: "what the run did not finish"}
	return append(slices.Clip(r.Results), report.Result{Workload: rest})
}
