// Package serve is the main function that the example servers share.
package serve

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/ringloop/ringloop/reactor"
)

// Func serves addr on g's loops until ctx ends.
type Func func(ctx context.Context, g *reactor.Group, addr string) error

// Main parses the command line, with any flags that the program has defined, and
// runs server. On SIGINT or SIGTERM it waits for server to return and then shuts
// the loops down gracefully; a second signal ends the process at once. An error
// exits with status 1.
func Main(defaultAddr string, server Func) {
	var cfg reactor.Config
	addr := flag.String("addr", defaultAddr, "listen on `host:port`")
	flag.TextVar(&cfg.Backend, "backend", reactor.Auto, "the back end's `name`: auto, io_uring, epoll or portable")
	flag.IntVar(&cfg.Loops, "loops", 0, "the number of event loops (default GOMAXPROCS)")
	flag.Func("buffer-budget", "end the largest holders once buffers pass this `size`, such as 64MiB (default none)", func(s string) (err error) {
		cfg.BufferBudget, err = parseSize(s)
		return err
	})
	flag.BoolVar(&proxyProtocol, "proxy-protocol", false, "require a PROXY header, version 1 or 2, and serve only loopback")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "unexpected argument %q\n", flag.Arg(0))
		flag.Usage()
		os.Exit(2)
	}
	if err := run(cfg, *addr, server); err != nil {
		slog.Error(err.Error())
		os.Exit(1)
	}
}

func run(cfg reactor.Config, addr string, server Func) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	g, err := reactor.NewGroup(cfg)
	if err != nil {
		return err
	}
	backend, whyNotIOURing := g.Backend()
	if whyNotIOURing != nil {
		slog.Warn("io_uring is unavailable", "cause", whyNotIOURing)
	}
	slog.Info("started", "backend", backend, "loops", len(g.Loops()))
	return errors.Join(server(ctx, g, addr), g.Close())
}

// Listen serves TCP on addr with h until ctx ends or the listener fails.
func Listen(ctx context.Context, g *reactor.Group, addr string, h reactor.Handler, cfg reactor.ListenConfig) error {
	ln, err := g.Listen("tcp", addr, h, WithFlags(cfg))
	if err != nil {
		return err
	}
	Announce(ln.Addr())
	if _, err := ln.Closed().Wait(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// Announce logs that peers can now connect to addr.
func Announce(addr net.Addr) { slog.Info("listening", "addr", addr) }
