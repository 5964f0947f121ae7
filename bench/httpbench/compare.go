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
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/stats"
	"github.com/ringloop/ringloop/ring"
)

// contender is a server, and its figures in each round.
type contender struct {
	name   string
	server *child.Server
	rounds []report.Sample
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
	return conclude(all, s)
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
	sample := report.Sample{Requests: requests, RequestsPerSecond: rate, Seconds: stats.Per(requests, rate)}
	sample.SetServerCPU(after-before, 1)
	c.rounds = append(c.rounds, sample)
	return errors.Join(cpuErr, requestsErr, rateErr)
}

func conclude(all []*contender, s settings) error {
	result := report.Result{Workload: report.Workload{Conns: s.conns, Pipeline: 1}}
	for _, c := range all {
		result.Servers = append(result.Servers, report.NewServer(c.name, c.rounds))
	}
	shortfall := result.Shortfall()
	var table bytes.Buffer
	fmt.Fprintln(&table, "server\trequests/CPU-second\tagainst net\trequests/second\tagainst net")
	for i, server := range result.Servers {
		table.WriteString(server.Name)
		for _, figure := range []func(report.Sample) float64{report.Efficiency, perSecond} {
			fmt.Fprintf(&table, "\t%.0f\t", figure(server.Median))
			if i > 0 && shortfall == "" {
				r := stats.Ratio(server.Each(figure), result.Servers[0].Each(figure))
				fmt.Fprintf(&table, "%.2fx (%.2f to %.2f)", r.Estimate, r.Low, r.High)
			}
		}
		table.WriteString("\n")
	}
	if shortfall != "" {
		fmt.Fprintf(&table, "\nThe run was too short to compare them: %s. Raise -seconds.\n", shortfall)
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	_, err := table.WriteTo(w)
	return errors.Join(err, w.Flush())
}

func perSecond(s report.Sample) float64 { return s.RequestsPerSecond }
