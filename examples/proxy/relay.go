package main

import (
	"log/slog"
	"time"

	"github.com/ringloop/ringloop/reactor"
)

// Once both streams have ended, a slow reader has this long to take some of its last bytes.
var connConfig = reactor.ConnConfig{CloseTimeout: time.Minute}

// proxy is the listener's handler. It finds each client an upstream connection.
type proxy struct {
	reactor.BaseHandler
	upstream string
}

func (p proxy) OnOpen(client *reactor.Conn) {
	client.PauseRead()      // Until there is somewhere to write to.
	ctx := client.Context() // If the client goes away, so does the dial.
	dial := client.Loop().Dial(ctx, "tcp", p.upstream, joiner{client: client}, connConfig)
	dial.OnComplete(func(_ reactor.Handle, err error) {
		if err != nil && ctx.Err() == nil {
			slog.Warn("no upstream", "client", client.RemoteAddr(), "cause", err)
			_ = client.Close()
		}
	})
}

// OnShutdown is for a client that has no upstream yet, and now never will. A relay goes on.
func (proxy) OnShutdown(client *reactor.Conn) { client.Abort(nil) }

// joiner is the handler of an upstream connection, until that is open.
type joiner struct {
	reactor.BaseHandler
	client *reactor.Conn
}

func (j joiner) OnOpen(upstream *reactor.Conn) {
	if err := reactor.Relay(j.client, upstream, nil); err != nil { // The client has just gone.
		upstream.Abort(err)
	}
}
