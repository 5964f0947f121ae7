package main

import (
	"context"
	"net"
	"net/http"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/http1"
	"github.com/ringloop/ringloop/reactor/netconn"
)

const (
	// baseline names the server that the others are compared with.
	baseline = "net"
	addr     = "127.0.0.1:0"
)

// The handlers do next to nothing, so that the transport's share of the cost is as large
// as it can be. wrk counts what goes missing.
var (
	greeting = []byte("Hello, world\n")
	hello    = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(greeting) })
	route    = http1.Route{Pattern: "GET /", Handler: func(w http1.Response, _ *http1.Request) {
		_ = w.Send(http.StatusOK, greeting)
	}}
)

// ways has each value of -via.
var ways = map[string]func(*reactor.Group) error{
	"netconn": func(g *reactor.Group) error {
		ln, err := netconn.Listen(g, "tcp", addr, reactor.ListenConfig{})
		if err != nil {
			return err
		}
		return http.Serve(ln, hello)
	},
	"fallback": func(g *reactor.Group) error { return serveHTTP1(g, http1.Config{Fallback: hello}) },
	"route":    func(g *reactor.Group) error { return serveHTTP1(g, http1.Config{Routes: []http1.Route{route}}) },
}

// serve answers until the process is killed.
func serve(on string, s settings) error {
	if on == baseline {
		ln, err := net.Listen("tcp", addr)
		if err != nil {
			return err
		}
		return http.Serve(ln, hello)
	}
	cfg := reactor.Config{Loops: s.loops}
	if err := cfg.Backend.UnmarshalText([]byte(on)); err != nil {
		return err
	}
	g, err := reactor.NewGroup(cfg)
	if err != nil {
		return err
	}
	return ways[s.via](g)
}

func serveHTTP1(g *reactor.Group, cfg http1.Config) error {
	h, err := http1.New(cfg)
	if err != nil {
		return err
	}
	ln, err := g.Listen("tcp", addr, h, reactor.ListenConfig{})
	if err != nil {
		return err
	}
	_, err = ln.Closed().Wait(context.Background())
	return err
}
