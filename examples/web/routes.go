package main

import (
	"net/http"

	"github.com/ringloop/ringloop/reactor/http1"
	"github.com/ringloop/ringloop/reactor/websocket"
)

// These run on the loop, and allocate nothing. They ignore the errors of their answers, since
// the server has by then dealt with the client.

var greeting = []byte("Hello, World!")

func hello(w http1.Response, _ *http1.Request) { _ = w.Send(http.StatusOK, greeting) }

// echo streams the body back. A client that does not read is made to wait, so any size will do.
func echo(w http1.Response, r *http1.Request) {
	// Any site can post a form here, so a browser must never take the body for a page or a script.
	_ = w.Header("Content-Type", "application/octet-stream")
	_ = w.Header("X-Content-Type-Options", "nosniff")
	_ = w.Begin(http.StatusOK, r.ContentLength)
	w.Later(http1.Events{
		OnBody:    func(w http1.Response, piece []byte) { _, _ = w.Write(piece) },
		OnBodyEnd: func(w http1.Response, _ http1.Fields) { _ = w.End() },
	})
}

func echoMessage(c *websocket.Conn, k websocket.Kind, p []byte) { _ = c.Write(k, p) }

// upgradeTo returns a route's handler that opens a WebSocket for h.
func upgradeTo(u *websocket.Upgrader, h websocket.Handler) func(http1.Response, *http1.Request) {
	return func(w http1.Response, r *http1.Request) { _ = u.Upgrade(w, r, h) }
}
