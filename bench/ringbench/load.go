//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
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

// loadFlags holds the command's flags.
type loadFlags struct {
	flags                          *flag.FlagSet
	addr, upstream, path, ca       *string
	kind                           *report.Kind
	conns, size, pipeline, threads *int
	rate                           *float64
	duration                       *time.Duration
	insecure, json                 *bool
}

func loadCommand(f *flag.FlagSet) func(context.Context) error {
	return loadFlags{
		flags:    f,
		addr:     f.String("addr", defaultAddr, "`host:port` of the server"),
		kind:     cli.Flag(f, "workload", "echo", fmt.Sprintf("`name` of the workload, one of %v", servedKinds), cli.OneOf(servedKinds...)),
		conns:    cli.Flag(f, "conns", "256", "`number` of connections", cli.Count),
		size:     cli.Flag(f, "size", "64", "`bytes` in a message, such as 64 or 16KiB", cli.Size),
		pipeline: cli.Flag(f, "pipeline", "1", "`number` of requests in flight on each connection", cli.Count),
		rate:     f.Float64("rate", 0, "`requests` a second in all; 0 is a closed loop, as fast as answers come"),
		duration: f.Duration("duration", 5*time.Second, "how long to measure"),
		threads:  cli.Flag(f, "threads", "1", "`number` of threads that generate the load", cli.Count),
		path:     f.String("path", "", "`path` that the http and ws workloads ask for; the default is /"),
		upstream: f.String("upstream", defaultUpstream, "`host:port` on which to echo, as the upstream of -workload relay"),
		ca:       f.String("tls-ca", "", "PEM `file` of certificates to trust in place of the system's"),
		insecure: f.Bool("tls-insecure", false, "accept any certificate, such as the self-signed one of 'serve -workload tls'"),
		json:     f.Bool("json", false, "print the report as JSON"),
	}.run
}

func (c loadFlags) run(ctx context.Context) (err error) {
	w := report.Workload{Kind: *c.kind, Conns: *c.conns, Size: *c.size, Pipeline: *c.pipeline, Rate: *c.rate, Path: *c.path}
	if w.Kind == report.HTTP {
		w.Size = 0
	}
	cfg := rounds.LoadFor(w)
	cfg.Addr, cfg.Threads = *c.addr, *c.threads
	if err := cmp.Or(c.check(), cfg.Check()); err != nil {
		return cli.Usage(err)
	}
	switch {
	case w.Kind == report.TLS && !*c.insecure:
		host, _, _ := net.SplitHostPort(cfg.Addr) // It has been checked.
		cfg.TLS, err = verifying(host, *c.ca)
	case w.Kind == report.Relay:
		cfg.Upstream, err = load.ListenUpstream(*c.upstream)
	}
	if err != nil {
		return err
	}
	defer cfg.Upstream.Close()
	out := report.New()
	result, err := drive(ctx, w, cfg, *c.duration)
	if err != nil {
		return err
	}
	out.Add(result)
	if *c.json {
		return out.Write(os.Stdout)
	}
	return render.Text(os.Stdout, out)
}

func (c loadFlags) check() error {
	switch {
	case *c.duration <= 0:
		return fmt.Errorf("-duration must be positive, not %v", *c.duration)
	case *c.threads > 1 && *c.kind == report.Broadcast:
		return errors.New("-workload broadcast runs on one thread, so -threads does not apply")
	case *c.threads > runtime.NumCPU():
		return fmt.Errorf("-threads must be at most %d, the number of CPUs", runtime.NumCPU())
	case *c.kind == report.HTTP && cli.Given(c.flags, "size"):
		return errOwnPage
	case *c.insecure && *c.ca != "":
		return errors.New("-tls-ca and -tls-insecure cannot be combined")
	}
	chosen := []report.Kind{*c.kind}
	return cmp.Or(
		checkAddress("addr", *c.addr),
		checkAddress("upstream", *c.upstream),
		onlyFor(c.flags, "upstream", chosen, report.Relay),
		onlyFor(c.flags, "path", chosen, report.HTTP, report.WebSocket),
		onlyFor(c.flags, "tls-ca", chosen, report.TLS),
		onlyFor(c.flags, "tls-insecure", chosen, report.TLS),
	)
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
	rounds.WarnOfLoss(&result)
	if totals.Unsent > totals.Requests/100 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("The rate was not kept: %d requests were still waiting to be sent at the end.", totals.Unsent))
	}
	if totals.Busy >= report.Saturated {
		result.Warnings = append(result.Warnings, fmt.Sprintf("The load generator was %.0f%% busy, so it may have been the bottleneck. More -threads would tell.", 100*totals.Busy))
	}
	return result, nil
}
