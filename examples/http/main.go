// Command http is a net/http server whose connections run on event loops. It
// answers / with a greeting, and shows the loops' statistics at /debug/vars.
//
//	go run ./examples/http
//	curl http://127.0.0.1:8080/
//	curl http://127.0.0.1:8080/debug/vars
package main

import (
	"context"
	"expvar"
	"io"
	"net/http"
	"time"

	"github.com/ringloop/ringloop/examples/internal/serve"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

func main() { serve.Main("127.0.0.1:8080", run) }

func run(ctx context.Context, g *reactor.Group, addr string) error {
	ln, err := netconn.Listen(g, "tcp", addr, serve.WithFlags(reactor.ListenConfig{}))
	if err != nil {
		return err
	}
	serve.Announce(ln.Addr())

	expvar.Publish("ringloop", expvar.Func(func() any { return g.Stats() }))
	mux := http.NewServeMux()
	mux.Handle("GET /debug/vars", expvar.Handler())
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "Hello from ringloop\n") // It fails only for a client that has gone.
	})

	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(ln) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	// The server stops before its loops do, so that requests under way are answered.
	ctx, cancel := context.WithTimeout(context.Background(), reactor.DefaultShutdownTimeout)
	defer cancel()
	return server.Shutdown(ctx)
}
