package echo

import (
	"net/http"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/http1"
	"github.com/ringloop/ringloop/reactor/websocket"
)

// Page returns the body that the HTTP server answers with.
func Page(size int) []byte {
	const line = "abcdefghijklmnopqrstuvwxyz0123456789\n" // Its length is prime, so a shifted buffer shows.
	page := make([]byte, size)
	for i := range page {
		page[i] = line[i%len(line)]
	}
	return page
}

// servePage answers every GET with the Page, and repeats the request's ID.
func servePage(size int) (reactor.Handler, error) {
	const idField = "X-Request-Id"
	page := Page(size)
	return serveGET(func(w http1.Response, r *http1.Request) {
		if id := r.Header.Get(idField); id != nil {
			_ = w.Header(idField, string(id)) // Send fails too.
		}
		_ = w.Send(http.StatusOK, page) // A failure is logged, or ends the connection.
	})
}

func echoMessages() (reactor.Handler, error) {
	upgrader, err := websocket.NewUpgrader(websocket.Config{})
	if err != nil {
		return nil, err
	}
	echo := websocket.HandlerFunc(func(c *websocket.Conn, k websocket.Kind, p []byte) {
		_ = c.Write(k, p) // A failure ends c.
	})
	return serveGET(func(w http1.Response, r *http1.Request) {
		_ = upgrader.Upgrade(w, r, echo) // It answers a bad request itself.
	})
}

func serveGET(handler func(http1.Response, *http1.Request)) (reactor.Handler, error) {
	return http1.New(http1.Config{Routes: []http1.Route{{Pattern: "GET /", Handler: handler}}})
}
