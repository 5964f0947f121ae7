// Command echo is the guide's first server.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/ringloop/ringloop/reactor"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	echo := reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		_, _ = c.Write(in)
		return len(in)
	})
	if err := reactor.ListenAndServe(ctx, "127.0.0.1:7000", echo); err != nil {
		log.Fatal(err)
	}
}
