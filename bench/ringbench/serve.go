package main

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"net"

	"github.com/ringloop/ringloop/bench/internal/cli"
	"github.com/ringloop/ringloop/bench/internal/echo"
	"github.com/ringloop/ringloop/reactor"
)

const defaultAddr = "127.0.0.1:7000"

func serveCommand(f *flag.FlagSet) func(context.Context) error {
	var s echo.Server
	f.TextVar(&s.Backend, "backend", reactor.Auto, "`backend` to run on: auto, io_uring or epoll")
	f.StringVar(&s.Addr, "addr", defaultAddr, "`host:port` to listen on")
	f.IntVar(&s.Loops, "loops", 0, "`number` of event loops; 0 means GOMAXPROCS")
	f.BoolVar(&s.UDP, "udp", false, "echo UDP datagrams in place of TCP")
	f.BoolVar(&s.Flood, "flood", false, "keep every loop's task queue busy while it serves")
	f.BoolVar(&s.ProxyProtocol, "proxy-protocol", false, "require a PROXY header, version 1 or 2, and serve only loopback")
	budget := cli.Flag(f, "buffer-budget", "0", "`size` of all buffers, such as 64MiB, past which the largest holders are ended; 0 means none", cli.Limit)
	cert := f.String("tls-cert", "", "PEM `file` of the certificate chain, to serve TLS")
	key := f.String("tls-key", "", "PEM `file` of the certificate's private key")
	return func(ctx context.Context) error {
		switch _, _, err := net.SplitHostPort(s.Addr); {
		case err != nil:
			return cli.Usagef("-addr: %w", err)
		case (*cert == "") != (*key == ""):
			return cli.Usagef("-tls-cert and -tls-key go together")
		case *cert != "" && s.UDP:
			return cli.Usagef("-udp cannot be combined with TLS")
		case s.ProxyProtocol && s.UDP:
			return cli.Usagef("-udp cannot be combined with -proxy-protocol")
		case *cert != "":
			pair, err := tls.LoadX509KeyPair(*cert, *key)
			if err != nil {
				return fmt.Errorf("-tls-cert %s, -tls-key %s: %w", *cert, *key, err)
			}
			s.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
		}
		s.BufferBudget = *budget
		err := s.Run(ctx)
		if errors.Is(err, reactor.ErrConfig) {
			return cli.Usage(err)
		}
		return err
	}
}
