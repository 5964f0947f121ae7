package report

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ringloop/ringloop/bench/internal/stats"
)

// Comparison sets two saved reports against each other. A is the first, and the baseline.
type Comparison struct {
	Format   int      `json:"format"`
	A        Source   `json:"a"`
	B        Source   `json:"b"`
	Warnings []string `json:"warnings,omitempty"`

	// Pairs has a Result for each server of each workload that both reports have. Its servers
	// are that one in A and in B, so their rounds were not measured together.
	Pairs   []Result    `json:"comparisons"`
	OnlyInA []Unmatched `json:"only_in_a,omitempty"`
	OnlyInB []Unmatched `json:"only_in_b,omitempty"`
}

// Source describes one of the reports.
type Source struct {
	File    string    `json:"file"`
	Started time.Time `json:"started"`
	Machine Machine   `json:"machine"`
}

// Unmatched lists the servers that only one report measured on a workload.
type Unmatched struct {
	Workload Workload `json:"workload"`
	Servers  []string `json:"servers"`
}

// Compare sets each server on each workload of b against the same in a.
func Compare(a, b Saved) *Comparison {
	c := &Comparison{Format: Format, A: Source{a.Name, a.Started, a.Machine}, B: Source{b.Name, b.Started, b.Machine}, Pairs: []Result{}}
	if differences := a.Machine.differences(b.Machine); len(differences) > 0 {
		c.Warnings = append(c.Warnings, "The machines differ, which may explain any gap: "+strings.Join(differences, "; ")+".")
	}
	for i, saved := range []Saved{a, b} {
		if saved.Unfinished != "" {
			c.Warnings = append(c.Warnings, fmt.Sprintf("The run of %c ended early: %s", 'A'+i, saved.Unfinished))
		}
	}
	pairs, onlyA, onlyB := match(a.Results, b.Results, func(r Result) Workload { return r.Workload })
	// A server before and after a change is often two commands.
	renamed, onlyA, onlyB := match(onlyA, onlyB, func(r Result) Workload { return r.Workload.withAnyServer() })
	for _, pair := range append(pairs, renamed...) {
		c.addWorkload(pair[0], pair[1])
	}
	for _, r := range onlyA {
		c.OnlyInA = appendUnmatched(c.OnlyInA, r.Workload, r.Servers)
	}
	for _, r := range onlyB {
		c.OnlyInB = appendUnmatched(c.OnlyInB, r.Workload, r.Servers)
	}
	return c
}

func (w Workload) withAnyServer() Workload {
	w.Server = ""
	return w
}

// match pairs the items that have the same key. Where several do, it takes them in order.
func match[T any, K comparable](a, b []T, key func(T) K) (pairs [][2]T, onlyA, onlyB []T) {
	waiting, taken := map[K][]int{}, make([]bool, len(b))
	for i, item := range b {
		waiting[key(item)] = append(waiting[key(item)], i)
	}
	for _, item := range a {
		queue := waiting[key(item)]
		if len(queue) == 0 {
			onlyA = append(onlyA, item)
			continue
		}
		pairs = append(pairs, [2]T{item, b[queue[0]]})
		waiting[key(item)], taken[queue[0]] = queue[1:], true
	}
	for i, item := range b {
		if !taken[i] {
			onlyB = append(onlyB, item)
		}
	}
	return pairs, onlyA, onlyB
}

func appendUnmatched[S interface{ name() string }](list []Unmatched, w Workload, servers []S) []Unmatched {
	if len(servers) == 0 {
		return list
	}
	u := Unmatched{Workload: w}
	for _, s := range servers {
		u.Servers = append(u.Servers, s.name())
	}
	return append(list, u)
}

func (s Server) name() string { return s.Name }

// entrant is a server with what its result says about it.
type entrant struct {
	Server
	curve  *Curve // Nil without latency at fixed rates.
	budget *Budget
}

func entrants(r Result) (all []entrant) {
	for i, s := range r.Servers {
		e := entrant{Server: s}
		if r.Latency != nil && i < len(r.Latency.Curves) {
			e.curve, e.budget = &r.Latency.Curves[i], r.Latency.Budget
		}
		all = append(all, e)
	}
	return all
}

func (c *Comparison) addWorkload(a, b Result) {
	alone := len(a.Servers) == 1 && len(b.Servers) == 1
	pairs, onlyA, onlyB := match(entrants(a), entrants(b), func(e entrant) string {
		if alone {
			return "" // Its name may be an address, which changes from run to run.
		}
		return e.Name
	})
	c.OnlyInA, c.OnlyInB = appendUnmatched(c.OnlyInA, a.Workload, onlyA), appendUnmatched(c.OnlyInB, b.Workload, onlyB)
	for _, pair := range pairs {
		r := Result{Workload: a.Workload, Servers: []Server{pair[0].Server, pair[1].Server}, TooShort: a.TooShort || b.TooShort}
		if a.Workload.Server != b.Workload.Server {
			r.Workload.Server = ""
			r.Servers[0].Command, r.Servers[1].Command = cmp.Or(a.Workload.Server, pair[0].Command), cmp.Or(b.Workload.Server, pair[1].Command)
		}
		r.judgeUnpaired()
		r.compareLatency(pair[0], pair[1])
		for i, source := range []Result{a, b} {
			for _, warning := range source.Warnings {
				r.Warnings = append(r.Warnings, fmt.Sprintf("In the run of %c: %s", 'A'+i, warning))
			}
		}
		c.Pairs = append(c.Pairs, r)
	}
}

// judgeUnpaired is Judge for two servers from separate runs.
func (r *Result) judgeUnpaired() {
	r.WarnIfTooShort()
	if r.TooShort {
		return
	}
	measured := func(s Server) []float64 {
		return slices.DeleteFunc(s.Each(Efficiency), func(e float64) bool { return e == 0 })
	}
	a, b := measured(r.Servers[0]), measured(r.Servers[1])
	if min(len(a), len(b)) < stats.MinPairs {
		r.Warnings = append(r.Warnings, fmt.Sprintf("There is no verdict: it takes %d rounds that measured the server's CPU time, and A has %d and B %d.",
			stats.MinPairs, len(a), len(b)))
		return
	}
	r.conclude(stats.UnpairedRatio(a, b))
	r.judgeTasks(stats.UnpairedRatio)
}

func (r *Result) compareLatency(a, b entrant) {
	switch {
	case a.curve == nil && b.curve == nil:
		return
	case a.curve == nil || b.curve == nil:
		r.Warnings = append(r.Warnings, "Only one of the reports has latency at fixed rates, so that is not compared.")
		return
	}
	r.Latency = &Latency{Curves: []Curve{*a.curve, *b.curve}}
	r.Latency.Curves[0].Held, r.Latency.Curves[1].Held = nil, nil
	switch {
	case a.budget == nil && b.budget == nil:
	case a.budget == nil || b.budget == nil || *a.budget != *b.budget:
		r.Warnings = append(r.Warnings, "The runs had different latency budgets, so the rates that they held are not compared.")
	case a.curve.Held == nil || b.curve.Held == nil:
		r.Latency.Budget = a.budget
		r.Warnings = append(r.Warnings, "A run measured too little to tell which rates it held, so those are not compared.")
	case !r.TooShort:
		r.Latency.Budget = a.budget
		r.Latency.Judge()
	}
}

// ApplyGate sets the Gate of each pair, and returns the results that must pass. What A
// measured and B did not is among them, with no verdict.
func (c *Comparison) ApplyGate(limit float64) (gated []Result) {
	for i := range c.Pairs {
		c.Pairs[i].ApplyGate(limit)
		pair, gate := c.Pairs[i], *c.Pairs[i].Gate
		gate.Summary = pair.Servers[1].Name + ": " + gate.Summary
		gated = append(gated, Result{Workload: pair.Workload, Gate: &gate})
	}
	for _, u := range c.OnlyInA {
		summary := "Failed: there is no verdict on " + strings.Join(u.Servers, " or ") + ", which only A measured."
		gated = append(gated, Result{Workload: u.Workload, Gate: &Gate{MaxRegression: limit, Outcome: Unjudged, Summary: summary}})
	}
	return gated
}

// Write writes c as JSON.
func (c *Comparison) Write(w io.Writer) error {
	var text bytes.Buffer
	if err := writeJSON(&text, c); err != nil {
		return err
	}
	return writePrintable(w, text.Bytes())
}
