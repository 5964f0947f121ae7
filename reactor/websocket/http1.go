package websocket

import (
	"fmt"
	"net/http"

	"github.com/ringloop/ringloop/reactor/http1"
)

// Upgrade opens a WebSocket from the handler of an [http1.Route], and serves it with h on the same
// loop. The response has the fields that were given to w's Header.
//
// Call it while r is lent. If it returns nil, h has had OnOpen, and gets OnClose. Otherwise h is
// never called, and the request has been answered: with a 4xx status if the error is
// [ErrHandshake], and else with 500 or 503.
func (u *Upgrader) Upgrade(w http1.Response, r *http1.Request, h Handler) error {
	req := request{method: r.Method, host: r.Host, http11: r.Proto == "HTTP/1.1", hasBody: r.ContentLength != 0}
	for name, value := range r.Header.All() {
		req = u.note(req, name, value)
	}
	t, refused := u.check(&req)
	if refused != nil {
		for _, field := range refused.fields {
			_ = w.Header(field[0], field[1])
		}
		_ = w.Send(refused.status, []byte(refused.why+"\n")) // The caller has a better error.
		return refused.err()
	}
	err := switchProtocols(w, &req, t, h)
	if err != nil {
		status := failureStatus(err)
		_ = w.Send(status, []byte(http.StatusText(status)+"\n")) // It refuses if w has been answered.
	}
	return err
}

// switchProtocols leaves the errors of Header to Upgrade, which fails after any of them.
func switchProtocols(w http1.Response, r *request, t *terms, h Handler) error {
	if isNil(h) {
		return errNilHandler
	}
	accept := acceptFor(r.key)
	_ = w.Header(fieldAccept, string(accept[:]))
	if t.subprotocol != "" {
		_ = w.Header(fieldProtocol, t.subprotocol)
	}
	if t.compressed {
		_ = w.Header(fieldExtensions, r.extension)
	}
	if err := w.Upgrade(protocolName, newConn(h, t)); err != nil {
		return fmt.Errorf("websocket: upgrade: %w", err)
	}
	return nil
}
