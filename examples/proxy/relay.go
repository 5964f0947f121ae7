package main

import (
	"log/slog"
	"time"

	"github.com/ringloop/ringloop/reactor"
)

var connConfig = reactor.ConnConfig{
	// The two directions are independent: a peer that is slow to read may still send.
	WhenUnwritable: reactor.KeepReading,
	// Once both have ended, a slow reader still gets its last bytes.
	CloseTimeout: time.Minute,
}

// proxy is the listener's handler. It finds each client an upstream connection.
type proxy struct {
	reactor.BaseHandler
	upstream string
}

func (p proxy) OnOpen(client *reactor.Conn) {
	client.PauseRead()      // Until there is somewhere to write to.
	ctx := client.Context() // If the client goes away, so does the dial.
	dial := client.Loop().Dial(ctx, "tcp", p.upstream, relay{to: client}, connConfig)
	dial.OnComplete(func(_ reactor.Handle, err error) {
		if err != nil && ctx.Err() == nil {
			slog.Warn("no upstream", "client", client.RemoteAddr(), "cause", err)
			_ = client.Close()
		}
	})
}

// relay passes what happens on its own connection to the other one of the pair.
// Those calls fail only if the other is ending, and its OnClose then ends this one.
type relay struct {
	reactor.BaseHandler
	to *reactor.Conn
}

// OnOpen is for the upstream side alone: a handler from SetHandler gets none.
func (r relay) OnOpen(upstream *reactor.Conn) {
	r.to.SetHandler(relay{to: upstream})
	r.to.ResumeRead()
}

func (r relay) OnData(c *reactor.Conn, in []byte) int {
	_, _ = r.to.Write(in)
	if !r.to.Writable() {
		c.PauseRead()
	}
	return len(in)
}

func (r relay) OnDrain(*reactor.Conn) { r.to.ResumeRead() }

// OnEOF needs no Close: a connection closes once both of its directions have ended.
func (r relay) OnEOF(*reactor.Conn, []byte) { _ = r.to.CloseWrite() }

// OnClose passes a failure on as a reset, so that a cut stream cannot look complete.
func (r relay) OnClose(_ *reactor.Conn, err error) {
	if err != nil {
		r.to.Abort(err)
	} else {
		_ = r.to.Close()
	}
}
