// Command httpbench compares the ways to serve HTTP on loops with net/http alone. It
// starts the same server on package net and on each back end, loads them with wrk
// in shuffled rounds, and prints each one's ratio to net with a 95% interval.
//
//	go run ./bench/httpbench               # The server on one CPU, wrk on the others.
//	go run ./bench/httpbench -cpus 0       # Neither is pinned.
//	go run ./bench/httpbench -via route    # A route of package http1, in place of netconn.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"

	"github.com/ringloop/ringloop/bench/internal/stats"
)

type settings struct {
	cpus, loops, conns, rounds, seconds int
	via                                 string
}

func main() {
	var s settings
	flag.IntVar(&s.cpus, "cpus", 1, "how many CPUs the server has to itself; 0 pins nothing")
	flag.IntVar(&s.loops, "loops", 0, "the number of event loops (default GOMAXPROCS)")
	flag.IntVar(&s.conns, "conns", 256, "wrk's connections")
	flag.IntVar(&s.rounds, "rounds", 10, "how often each server is measured")
	flag.IntVar(&s.seconds, "seconds", 1, "the length of one measurement")
	flag.StringVar(&s.via, "via", "netconn", "the `way` that loops serve: netconn, or http1's fallback or route")
	only := flag.String("serve", "", "only run the server, on `net`, io_uring or epoll")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	switch {
	case ways[s.via] == nil:
		err = fmt.Errorf("-via %q, want netconn, fallback or route", s.via)
	case *only != "":
		stop()
		err = serve(*only, s)
	case s.cpus < 0 || s.conns < 1 || s.seconds < 1 || s.rounds < stats.MinPairs:
		err = fmt.Errorf("want -cpus of 0 or more, -conns and -seconds of 1 or more, and -rounds of %d or more", stats.MinPairs)
	default:
		err = compare(ctx, s)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "httpbench:", err)
		os.Exit(1)
	}
}
