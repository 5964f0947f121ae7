package echo

import (
	"log/slog"

	"github.com/ringloop/ringloop/reactor"
)

// relay joins each client to a connection of its own to the upstream.
type relay struct {
	reactor.BaseHandler
	upstream string
}

func (r relay) OnOpen(client *reactor.Conn) {
	client.PauseRead()
	dialled := client.Loop().Dial(client.Context(), "tcp", r.upstream, farEnd{client: client}, reactor.ConnConfig{})
	dialled.OnComplete(func(_ reactor.Handle, err error) {
		if err != nil {
			slog.Warn("no upstream", "cause", err)
			client.Abort(err)
		}
	})
}

// farEnd handles a connection to the upstream, until the relay takes it over.
type farEnd struct {
	reactor.BaseHandler
	client *reactor.Conn
}

func (f farEnd) OnOpen(c *reactor.Conn) {
	if err := reactor.Relay(f.client, c, nil); err != nil {
		c.Abort(err)
	}
}
