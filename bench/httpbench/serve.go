package main

import (
	"io"
	"net"
	"net/http"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

// baseline names the server that the others are compared with.
const baseline = "net"

// serve answers until the process is killed. The handler does next to nothing, so
// that the transport's share of the cost is as large as it can be.
func serve(on string, loops int) error {
	ln, err := listen(on, loops)
	if err != nil {
		return err
	}
	return http.Serve(ln, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "Hello, world\n") // wrk counts what goes missing.
	}))
}

func listen(on string, loops int) (net.Listener, error) {
	const addr = "127.0.0.1:0"
	if on == baseline {
		return net.Listen("tcp", addr)
	}
	cfg := reactor.Config{Loops: loops}
	if err := cfg.Backend.UnmarshalText([]byte(on)); err != nil {
		return nil, err
	}
	g, err := reactor.NewGroup(cfg)
	if err != nil {
		return nil, err
	}
	return netconn.Listen(g, "tcp", addr, reactor.ListenConfig{})
}
