//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"net"
	"os"
	"runtime"
	"time"

	"github.com/ringloop/ringloop/bench/internal/cli"
	"github.com/ringloop/ringloop/bench/internal/load"
	"github.com/ringloop/ringloop/bench/internal/render"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/rounds"
)

func loadCommand(f *flag.FlagSet) func(context.Context) error {
	var (
		addr     = f.String("addr", defaultAddr, "`host:port` of the echo server")
		kind     = cli.Flag(f, "workload", "echo", "`name` of the workload: echo, churn or tls", cli.OneOf(report.Echo, report.Churn, report.TLS))
		conns    = cli.Flag(f, "conns", "256", "`number` of connections", cli.Count)
		size     = cli.Flag(f, "size", "64", "`bytes` in a message, such as 64 or 16KiB", cli.Size)
		pipeline = cli.Flag(f, "pipeline", "1", "`number` of requests in flight on each connection", cli.Count)
		rate     = f.Float64("rate", 0, "`requests` a second in all; 0 is a closed loop, as fast as answers come")
		duration = f.Duration("duration", 5*time.Second, "how long to measure")
		threads  = cli.Flag(f, "threads", "1", "`number` of threads that generate the load", cli.Count)
		ca       = f.String("tls-ca", "", "PEM `file` of certificates to trust in place of the system's")
		asJSON   = f.Bool("json", false, "print the report as JSON")
	)
	return func(ctx context.Context) error {
		w := report.Workload{Kind: *kind, Conns: *conns, Size: *size, Pipeline: *pipeline, Rate: *rate}
		cfg := rounds.LoadFor(w)
		cfg.Addr, cfg.Threads = *addr, *threads
		host, _, err := net.SplitHostPort(*addr)
		switch {
		case err != nil:
			return cli.Usagef("-addr: %w", err)
		case *duration <= 0:
			return cli.Usagef("-duration must be positive, not %v", *duration)
		case *threads > runtime.NumCPU():
			return cli.Usagef("-threads must be at most %d, the number of CPUs", runtime.NumCPU())
		case *ca != "" && w.Kind != report.TLS:
			return cli.Usagef("-tls-ca needs -workload tls")
		case w.Kind == report.TLS:
			cfg.TLS, err = verifying(host, *ca)
		}
		if err != nil {
			return err
		}
		if err := cfg.Check(); err != nil {
			return cli.Usage(err)
		}
		out := report.New()
		result, err := drive(ctx, w, cfg, *duration)
		if err != nil {
			return err
		}
		out.Add(result)
		if *asJSON {
			return out.Write(os.Stdout)
		}
		fmt.Printf("%.0f requests in %.2fs, every byte checked\n", result.Servers[0].Median.Requests, result.Servers[0].Median.Seconds)
		return render.Table(os.Stdout, result)
	}
}

// verifying returns a client's settings that check the certificate of host.
func verifying(host, caFile string) (*tls.Config, error) {
	cfg := &tls.Config{ServerName: host}
	if caFile == "" {
		return cfg, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("-tls-ca: %w", err)
	}
	cfg.RootCAs = x509.NewCertPool()
	if !cfg.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("-tls-ca: %s holds no PEM certificate", caFile)
	}
	return cfg, nil
}

func drive(ctx context.Context, w report.Workload, cfg load.Config, d time.Duration) (report.Result, error) {
	generator, err := load.Open(ctx, cfg)
	if err != nil {
		return report.Result{}, err
	}
	defer generator.Close()
	stop := render.Countdown(w, d)
	err = generator.Run(ctx, d)
	stop()
	if err != nil {
		return report.Result{}, err
	}
	totals := generator.Totals()
	result := report.Result{Workload: w, Servers: []report.Server{report.NewServer(cfg.Addr, []report.Sample{rounds.SampleOf(totals)})}}
	if totals.Unsent > totals.Requests/100 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("The rate was not kept: %d requests were still waiting to be sent at the end.", totals.Unsent))
	}
	if totals.Busy >= report.Saturated {
		result.Warnings = append(result.Warnings, fmt.Sprintf("The load generator was %.0f%% busy, so it may have been the bottleneck. More -threads would tell.", 100*totals.Busy))
	}
	return result, nil
}
