// Command kv is a server that speaks the Redis protocol, for redis-cli,
// redis-benchmark and their kin. It knows PING, ECHO, GET, SET (with EX or PX), DEL,
// INCR, EXPIRE, PUBLISH, SUBSCRIBE and QUIT, and keeps its data in memory. With -aof
// it also logs each write to a file before answering, and replays that file at the start.
//
//	kv [-addr 127.0.0.1:6380] [-backend auto] [-loops N] [-maxmemory BYTES] [-aof FILE]
package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/ringloop/ringloop/examples/internal/serve"
	"github.com/ringloop/ringloop/reactor"
)

func main() {
	maxMemory := flag.Int("maxmemory", 1<<30, "refuse writes once keys and values take this many `bytes`")
	aof := flag.String("aof", "", "keep the data in this append-only `file` (default none)")
	serve.Main("127.0.0.1:6380", func(ctx context.Context, g *reactor.Group, addr string) error {
		if *maxMemory < 1 {
			return fmt.Errorf("-maxmemory is %d, want at least 1", *maxMemory)
		}
		s := newServer(g.Next(), *maxMemory)
		if *aof != "" {
			log, err := openLog(*aof, s.store, g.Next())
			if err != nil {
				return err
			}
			defer log.close()
		}
		return serve.Listen(ctx, g, addr, s, listenConfig)
	})
}
