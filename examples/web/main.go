// Command web serves HTTP and WebSocket on event loops, with net/http behind them on the
// same port.
//
//	go run ./examples/web -dir docs
//	curl http://127.0.0.1:8080/
//	curl -T README.md http://127.0.0.1:8080/echo
//	curl http://127.0.0.1:8080/files/guide.md
//
// For the chat, open http://127.0.0.1:8080/chat.html in two windows.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"expvar"
	"flag"

	"github.com/ringloop/ringloop/examples/internal/serve"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/http1"
	"github.com/ringloop/ringloop/reactor/websocket"
)

func main() {
	dir := flag.String("dir", "", "serve this `directory` at /files/ (default none)")
	cert := flag.String("tls-cert", "", "serve HTTPS, and HTTP/2 too, with the certificate in this PEM `file`")
	key := flag.String("tls-key", "", "the PEM `file` with the key of -tls-cert")

	serve.Main("127.0.0.1:8080", func(ctx context.Context, g *reactor.Group, addr string) error {
		secure, err := loadTLS(*cert, *key)
		if err != nil {
			return err
		}
		site, err := newSite(g, *dir)
		if err != nil {
			return err
		}
		expvar.Publish("ringloop", expvar.Func(func() any { return g.Stats() }))
		return serve.Listen(ctx, g, addr, site, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: secure}})
	})
}

func newSite(g *reactor.Group, dir string) (reactor.Handler, error) {
	upgrader, err := websocket.NewUpgrader(websocket.Config{MaxMessage: 16 << 20, Compression: true})
	if err != nil {
		return nil, err
	}
	room, err := newChat(g)
	if err != nil {
		return nil, err
	}
	pages, err := newPages(dir)
	if err != nil {
		return nil, err
	}
	return http1.New(http1.Config{
		Routes: []http1.Route{
			{Pattern: "GET /{$}", Handler: hello},
			{Pattern: "/echo", Handler: echo, Streamed: true, MaxBody: -1},
			{Pattern: "GET /ws", Handler: upgradeTo(upgrader, websocket.HandlerFunc(echoMessage))},
			{Pattern: "GET /chat", Handler: upgradeTo(upgrader, room)},
		},
		Fallback: pages,
	})
}

// loadTLS returns nil, for plain HTTP, if neither file is named.
func loadTLS(certFile, keyFile string) (*tls.Config, error) {
	switch {
	case certFile == "" && keyFile == "":
		return nil, nil
	case certFile == "" || keyFile == "":
		return nil, errors.New("-tls-cert and -tls-key need each other")
	}
	cert, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	return &tls.Config{Certificates: []tls.Certificate{cert}, NextProtos: []string{"h2", "http/1.1"}}, nil
}
