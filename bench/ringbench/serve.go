package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"runtime"

	"github.com/ringloop/ringloop/bench/internal/cli"
	"github.com/ringloop/ringloop/bench/internal/echo"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/reactor"
)

const (
	defaultAddr     = "127.0.0.1:7000"
	defaultUpstream = "127.0.0.1:7001"

	maxPage = 16 << 20
)

// servedKinds are the workloads that have clients.
var servedKinds = []report.Kind{
	report.Echo, report.Churn, report.Tasks, report.HTTP, report.WebSocket, report.TLS, report.Relay, report.UDP, report.Broadcast,
}

// serveFlags holds the command's flags.
type serveFlags struct {
	flags        *flag.FlagSet
	server       *echo.Server
	kind         *report.Kind
	udp          *bool
	size, budget *int
	cert, key    *string
}

func serveCommand(f *flag.FlagSet) func(context.Context) error {
	s := new(echo.Server)
	f.TextVar(&s.Backend, "backend", reactor.Auto, "`backend` to run on: auto, io_uring, epoll or portable")
	f.StringVar(&s.Addr, "addr", defaultAddr, "`host:port` to listen on")
	f.IntVar(&s.Loops, "loops", 0, "`number` of event loops; 0 means GOMAXPROCS")
	f.StringVar(&s.Upstream, "upstream", defaultUpstream, "`host:port` that -workload relay connects to")
	f.BoolVar(&s.Flood, "flood", false, "keep every loop's task queue busy while it serves")
	f.BoolVar(&s.ProxyProtocol, "proxy-protocol", false, "require a PROXY header, version 1 or 2, and serve only loopback")
	return serveFlags{
		flags:  f,
		server: s,
		kind:   cli.Flag(f, "workload", "echo", fmt.Sprintf("`name` of the workload to serve, one of %v", servedKinds), cli.OneOf(servedKinds...)),
		size:   cli.Flag(f, "size", "64", "`bytes` in the body that -workload http answers with", cli.Size),
		udp:    f.Bool("udp", false, "echo UDP datagrams in place of TCP, from one socket"),
		budget: cli.Flag(f, "buffer-budget", "0", "`size` of all buffers, such as 64MiB, past which the largest holders are ended; 0 means none", cli.Limit),
		cert:   f.String("tls-cert", "", "PEM `file` of the certificate chain, to serve TLS"),
		key:    f.String("tls-key", "", "PEM `file` of the certificate's private key"),
	}.run
}

func (c serveFlags) run(ctx context.Context) (err error) {
	if err := c.check(); err != nil {
		return cli.Usage(err)
	}
	s := *c.server
	s.Kind, s.PageSize, s.BufferBudget = *c.kind, *c.size, *c.budget
	s.Flood = s.Flood || s.Kind == report.Tasks
	s.ReusePort = s.Kind == report.UDP && s.Loops > 1 && runtime.GOOS == "linux" // Elsewhere it does not share the load.
	if *c.udp {
		s.Kind = report.UDP
	}
	s.TLS, err = c.certificate()
	if err != nil {
		return err
	}
	err = s.Run(ctx)
	if errors.Is(err, reactor.ErrConfig) {
		return cli.Usage(err)
	}
	return err
}

func (c serveFlags) check() error {
	udp := *c.udp || *c.kind == report.UDP
	switch {
	case (*c.cert == "") != (*c.key == ""):
		return errors.New("-tls-cert and -tls-key go together")
	case udp && *c.cert != "":
		return errors.New("UDP cannot be combined with TLS")
	case udp && c.server.ProxyProtocol:
		return errors.New("UDP cannot be combined with -proxy-protocol")
	case udp && *c.kind != report.UDP && *c.kind != report.Echo:
		return fmt.Errorf("-udp cannot be combined with -workload %s", *c.kind)
	case *c.size > maxPage:
		return fmt.Errorf("-size must be at most %dMiB", maxPage>>20)
	case *c.kind == report.Relay && c.server.Upstream == c.server.Addr:
		return errors.New("-upstream must differ from -addr, or the relay would connect to itself")
	}
	return cmp.Or(
		checkAddress("addr", c.server.Addr),
		checkAddress("upstream", c.server.Upstream),
		onlyFor(c.flags, "size", []report.Kind{*c.kind}, report.HTTP),
		onlyFor(c.flags, "upstream", []report.Kind{*c.kind}, report.Relay),
	)
}

// certificate returns the settings for TLS, or nil for none.
func (c serveFlags) certificate() (*tls.Config, error) {
	switch {
	case *c.cert != "":
		pair, err := tls.LoadX509KeyPair(*c.cert, *c.key)
		if err != nil {
			return nil, fmt.Errorf("-tls-cert %s, -tls-key %s: %w", *c.cert, *c.key, err)
		}
		return &tls.Config{Certificates: []tls.Certificate{pair}}, nil
	case *c.kind == report.TLS:
		return echo.SelfSigned()
	}
	return nil, nil
}
