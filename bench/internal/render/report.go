package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/ringloop/ringloop/bench/internal/report"
)

// Text prints a saved report as its run did.
func Text(w io.Writer, r *report.Report) error {
	return writeText(w, func(p page) { whole(p, r) })
}

// Markdown prints the same for a pull request.
func Markdown(w io.Writer, r *report.Report) error {
	return writeMarkdown(w, func(p page) {
		if fromLoad(r) {
			p.note(r.Machine.String()) // The run left it out, but others will read this.
		}
		whole(p, r)
	})
}

const endedEarly = "The run ended early: "

func whole(p page, r *report.Report) {
	if fromLoad(r) {
		m := r.Results[0].Servers[0].Median
		p.note(fmt.Sprintf("%.0f requests in %.2fs, every byte checked", m.Requests, m.Seconds))
	} else {
		p.note(r.Machine.String())
	}
	if r.Tour != nil {
		tour(p, r)
	} else {
		for _, each := range r.Results {
			result(p, each)
		}
		overview(p, r.Results, workloadName)
		standings(p, r.Results)
	}
	if r.Unfinished != "" {
		p.paragraph(endedEarly + r.Unfinished)
	}
}

// fromLoad reports whether "ringbench load" made r. No other command has fewer than six rounds.
func fromLoad(r *report.Report) bool {
	return len(r.Results) == 1 && len(r.Results[0].Servers) == 1 && len(r.Results[0].Servers[0].Rounds) == 1
}

// Standings prints how each back end compares with the peer that did best on each workload.
func Standings(w io.Writer, results []report.Result) error {
	return writeText(w, func(p page) { standings(p, results) })
}

func standings(p page, results []report.Result) {
	rows := [][]string{{"workload", "back end", "best peer", "ratio", "95% interval"}}
	for _, r := range results {
		ours, peers := oursAndPeers(r)
		if len(peers) == 0 {
			continue
		}
		best := slices.MaxFunc(peers, func(a, b report.Server) int {
			if ratio, ok := a.Over(b); ok {
				return cmp.Compare(ratio.Estimate, 1)
			}
			return cmp.Compare(report.Efficiency(a.Median), report.Efficiency(b.Median))
		})
		for _, s := range ours {
			if ratio, ok := s.Over(best); ok {
				rows = append(rows, []string{r.Workload.String(), s.Name, best.Name, fmt.Sprintf("%.2f", ratio.Estimate), fmt.Sprintf("%.2f to %.2f", ratio.Low, ratio.High)})
			}
		}
	}
	if len(rows) > 1 {
		p.heading("requests per second of server CPU, ringloop over the best peer")
		p.table("", rows)
	}
}

// oursAndPeers returns nothing for a result that has its own verdict, or can have none.
func oursAndPeers(r report.Result) (ours, peers []report.Server) {
	if r.Ratio != nil || r.TooShort {
		return nil, nil
	}
	for _, s := range r.Servers {
		switch {
		case len(s.Rounds) != len(r.Servers[0].Rounds):
			return nil, nil
		case s.Name == "io_uring" || s.Name == "epoll":
			ours = append(ours, s)
		default:
			peers = append(peers, s)
		}
	}
	return ours, peers
}
