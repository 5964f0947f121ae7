// Command proxy relays TCP connections to an upstream server. Each pair of
// connections shares a loop, so it needs no lock, and backpressure, half-close and
// resets all pass through in both directions.
//
//	proxy -upstream HOST:PORT [-addr 127.0.0.1:7001] [-backend auto] [-loops N]
package main

import (
	"context"
	"flag"
	"fmt"
	"net"

	"github.com/ringloop/ringloop/examples/internal/serve"
	"github.com/ringloop/ringloop/reactor"
)

func main() {
	upstream := flag.String("upstream", "", "relay to `host:port` (required)")
	serve.Main("127.0.0.1:7001", func(ctx context.Context, g *reactor.Group, addr string) error {
		if _, _, err := net.SplitHostPort(*upstream); err != nil {
			return fmt.Errorf("-upstream needs a HOST:PORT: %w", err)
		}
		return serve.Listen(ctx, g, addr, proxy{upstream: *upstream}, reactor.ListenConfig{ConnConfig: connConfig, MaxConns: 10_000})
	})
}
