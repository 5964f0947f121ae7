package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/ringloop/ringloop/bench/internal/cli"
	"github.com/ringloop/ringloop/bench/internal/render"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/rounds"
	"github.com/ringloop/ringloop/bench/peers/chart"
	"github.com/ringloop/ringloop/bench/peers/servers"
)

const usualWorkloads = "1x64,16x64,256x64,5000x64,64x16KiB,16x256KiB,churn:64x64,tls:256x64"

func compareCommand(f *flag.FlagSet) func(context.Context) error {
	var (
		libraries = librariesFlag(f)
		workloads = cli.Flag(f, "workloads", usualWorkloads, "`list` of [churn:|tls:]CONNSxSIZE", cli.ListOf(parseWorkload))
		loops     = cli.Flag(f, "loops", "1", "`number` of event loops, and of CPUs for the server", cli.Count)
		each      = f.Duration("duration", 4*time.Second, "time under load for each library on each workload")
		count     = f.Int("rounds", 12, "rounds for each workload")
		chartFile = f.String("chart", "", "`file` to draw the chart into: .svg, .png or .pdf")
		saveFile  = f.String("save", "", "`file` to save the report in, as JSON")
	)
	return func(ctx context.Context) error {
		out := report.New()
		var plans []rounds.Plan
		libraries := usable(*libraries, &out.Machine)
		for _, w := range *workloads {
			w.Loops = *loops
			plan, err := planFor(w, libraries, *count, *each)
			if err != nil {
				return cli.Usage(err)
			}
			plans = append(plans, plan)
		}
		if *chartFile != "" {
			if err := chart.Check(*chartFile); err != nil {
				return cli.Usage(err)
			}
		}
		fmt.Println(out.Machine)
		for i, plan := range plans {
			plan.Progress = render.Progress(plan.Workload, i, len(plans))
			result, err := plan.Run(ctx)
			if err != nil {
				return err
			}
			out.Add(result)
			render.ClearProgress()
			// Saving as it goes keeps what a long run has measured if it is cut short.
			if err := errors.Join(render.Table(os.Stdout, result), save(out, *saveFile, *chartFile)); err != nil {
				return err
			}
		}
		return render.Standings(os.Stdout, out.Results)
	}
}

func parseWorkload(text string) (report.Workload, error) {
	if !strings.Contains(text, ":") {
		text = "echo:" + text
	}
	name, shape, _ := strings.Cut(text, ":")
	count, bytes, _ := strings.Cut(shape, "x")
	kind, kindErr := cli.OneOf(report.Echo, report.Churn, report.TLS)(name)
	conns, connsErr := cli.Count(count)
	size, sizeErr := cli.Size(bytes)
	return report.Workload{Kind: kind, Conns: conns, Size: size, Pipeline: 1}, cmp.Or(kindErr, connsErr, sizeErr)
}

func planFor(w report.Workload, libraries []servers.Library, count int, each time.Duration) (rounds.Plan, error) {
	plan := rounds.Plan{Workload: w, Rounds: count}
	for _, l := range libraries {
		if w.Kind != report.TLS || l.TLS {
			plan.Servers = append(plan.Servers, serverFor(l, w))
			plan.Duration += each
		}
	}
	if plan.Servers == nil {
		return plan, fmt.Errorf("none of -libraries can serve %s", w)
	}
	return plan, plan.Check()
}

func save(r *report.Report, reportFile, chartFile string) error {
	if reportFile != "" {
		if err := cli.WriteFile(reportFile, r.Write); err != nil {
			return err
		}
	}
	if chartFile == "" {
		return nil
	}
	return chart.Save(r, chartFile)
}
