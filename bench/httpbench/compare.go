//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"text/tabwriter"

	"github.com/ringloop/ringloop/bench/internal/child"
	"github.com/ringloop/ringloop/bench/internal/cpus"
	"github.com/ringloop/ringloop/bench/internal/stats"
	"github.com/ringloop/ringloop/ring"
)

// contender is a server, and its requests per unit of time in each round.
type contender struct {
	name                    string
	server                  *child.Server
	perSecond, perCPUSecond []float64
}

func compare(ctx context.Context, s settings) error {
	var serverCPUs, loadCPUs cpus.Set
	if s.cpus > 0 {
		var err error
		serverCPUs, loadCPUs, err = cpus.Split(s.cpus)
		if err != nil {
			return err
		} else if len(serverCPUs) == 0 {
			return fmt.Errorf("-cpus %d leaves none for wrk; use -cpus 0", s.cpus)
		}
	}
	all := []*contender{{name: baseline}, {name: "epoll"}}
	if err := ring.Probe(); err != nil {
		fmt.Println("io_uring is left out:", err)
	} else {
		all = append(all, &contender{name: "io_uring"})
	}
	for _, c := range all {
		args := []string{"-serve", c.name, "-loops", strconv.Itoa(s.loops), "-via", s.via}
		var err error
		c.server, err = child.Serve(ctx, child.Command{Args: args, CPUs: serverCPUs}, 0)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		defer c.server.Kill()
	}
	for range s.rounds {
		for _, i := range rand.Perm(len(all)) {
			if err := all[i].measure(ctx, s, loadCPUs); err != nil {
				return fmt.Errorf("%s: %w", all[i].name, err)
			}
		}
	}
	return report(all)
}

var (
	wrkTotals = regexp.MustCompile(`(?s)(\d+) requests in .*Requests/sec: +([\d.]+)`)
	wrkFaults = regexp.MustCompile(`Socket errors|Non-2xx| 0 requests in`)
)

func (c *contender) measure(ctx context.Context, s settings, on cpus.Set) error {
	before, err := c.server.CPU()
	if err != nil {
		return err
	}
	var out bytes.Buffer
	line := fmt.Sprintf("exec wrk -t 1 -c %d -d %ds http://%v/", s.conns, s.seconds, c.server.Addr)
	wrk, err := child.Start(child.Command{Shell: line, CPUs: on, Stdout: &out})
	if err != nil {
		return err
	}
	_, err = wrk.Wait(ctx)
	wrk.Kill()
	if err != nil {
		return fmt.Errorf("wrk: %w", err)
	}
	totals := wrkTotals.FindStringSubmatch(out.String())
	if totals == nil || wrkFaults.Match(out.Bytes()) {
		return fmt.Errorf("wrk had trouble:\n%s", &out)
	}
	after, cpuErr := c.server.CPU()
	if cpuErr == nil && after == before {
		return errors.New("the server used no CPU time")
	}
	requests, requestsErr := strconv.ParseFloat(totals[1], 64)
	rate, rateErr := strconv.ParseFloat(totals[2], 64)
	c.perSecond = append(c.perSecond, rate)
	c.perCPUSecond = append(c.perCPUSecond, requests/(after-before).Seconds())
	return errors.Join(cpuErr, requestsErr, rateErr)
}

func report(all []*contender) error {
	var table bytes.Buffer
	fmt.Fprintln(&table, "server\trequests/CPU-second\tagainst net\trequests/second\tagainst net")
	for _, c := range all {
		fmt.Fprintf(&table, "%s\t%s\t%s\n", c.name,
			cells(c.perCPUSecond, all[0].perCPUSecond, c == all[0]), cells(c.perSecond, all[0].perSecond, c == all[0]))
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	_, err := table.WriteTo(w)
	return errors.Join(err, w.Flush())
}

func cells(rounds, base []float64, isBase bool) string {
	if isBase {
		return fmt.Sprintf("%.0f\t", stats.Median(rounds))
	}
	r := stats.Ratio(rounds, base)
	return fmt.Sprintf("%.0f\t%.2fx (%.2f to %.2f)", stats.Median(rounds), r.Estimate, r.Low, r.High)
}
