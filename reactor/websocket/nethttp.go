package websocket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"time"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// UpgradeHTTP opens a WebSocket from an ordinary [http.Handler], and moves it onto a loop, where h
// serves it. The handler can then return, so the connection costs no goroutine. The response has
// the fields that were set in w's Header, such as the cookies of a middleware.
//
// A connection of package net moves to l, as by [reactor.Loop.Adopt]; one with TLS needs a
// listener from [reactor.Adoptable]. One from package http1 or netconn stays on its own loop.
//
// Call it on the handler's goroutine, before anything is written to w. If it returns nil, h gets
// OnOpen and OnClose. Otherwise h is never called, and the request has been answered: with a
// 4xx status if the error is [ErrHandshake], and else with 500 or 503.
func (u *Upgrader) UpgradeHTTP(w http.ResponseWriter, r *http.Request, l *reactor.Loop, h Handler) (Handle, error) {
	req := request{method: r.Method, host: []byte(r.Host), http11: r.ProtoMajor == 1 && r.ProtoMinor >= 1, hasBody: r.ContentLength != 0}
	for name, values := range r.Header {
		for _, value := range values {
			req = u.note(req, []byte(name), []byte(value))
		}
	}
	t, refused := u.check(&req)
	if refused != nil {
		for _, field := range refused.fields {
			w.Header().Set(field[0], field[1])
		}
		http.Error(w, refused.why, refused.status)
		return Handle{}, refused.err()
	}

	response, err := switchingResponse(w.Header(), &req, t)
	switch {
	case err != nil:
		clear(w.Header())
	case l == nil:
		err = badSetting("UpgradeHTTP needs a Loop")
	case isNil(h):
		err = errNilHandler
	default:
		return u.hijack(w, l, &arrival{response: response, conn: newConn(h, t), opened: make(chan Handle, 1)})
	}
	return Handle{}, answerFailure(w, err)
}

func switchingResponse(header http.Header, r *request, t *terms) ([]byte, error) {
	if err := checkHeader(header); err != nil {
		return nil, err
	}
	header = header.Clone()
	maps.DeleteFunc(header, func(name string, _ []string) bool { return ownsField(name) })
	accept := acceptFor(r.key)
	header["Upgrade"], header["Connection"] = []string{protocolName}, []string{"Upgrade"}
	header[fieldAccept] = []string{string(accept[:])}
	if t.subprotocol != "" {
		header[fieldProtocol] = []string{t.subprotocol}
	}
	if t.compressed {
		header[fieldExtensions] = []string{r.extension}
	}
	response := bytes.NewBufferString("HTTP/1.1 101 Switching Protocols\r\n")
	err := header.Write(response)
	return append(response.Bytes(), "\r\n"...), err
}

// hijack takes the connection from package http, and waits until a loop has it.
func (u *Upgrader) hijack(w http.ResponseWriter, l *reactor.Loop, a *arrival) (Handle, error) {
	nc, rw, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return Handle{}, answerFailure(w, fmt.Errorf("websocket: hijack: %w", err))
	}
	buffered, _ := rw.Peek(rw.Reader.Buffered())
	if onLoop, ok := nc.(unwrapper); ok {
		err = onLoop.Unwrap(buffered, a.OnOpen)
	} else {
		var adopted *tasks.Future[reactor.Handle]
		adopted, err = l.Adopt(nc, a, reactor.AdoptConfig{ConnConfig: u.adopted, Buffered: buffered})
		if err == nil {
			return a.awaitAdoption(adopted)
		}
	}
	if err != nil {
		answerHijacked(nc, err)
		return Handle{}, fmt.Errorf("websocket: upgrade: %w", err)
	}
	return <-a.opened, nil
}

// unwrapper is a *netconn.Conn, or a type that embeds one.
type unwrapper interface {
	Unwrap(buffered []byte, then func(*reactor.Conn)) error
}

// arrival is a hijacked connection on its way to a loop. The loop sends the 101, so that a
// connection that cannot move is still free to say so.
type arrival struct {
	reactor.BaseHandler
	response []byte
	conn     *events
	opened   chan Handle
}

func (a *arrival) OnOpen(transport *reactor.Conn) {
	transport.Write(a.response)
	transport.SetHandler(a.conn)
	a.opened <- Handle{(*Conn)(a.conn), transport.Handle()}
	a.conn.OnOpen(transport)
}

func (a *arrival) awaitAdoption(adopted *tasks.Future[reactor.Handle]) (Handle, error) {
	if _, err := adopted.Wait(context.Background()); err != nil { // It cannot be cancelled, and is quick.
		return Handle{}, fmt.Errorf("websocket: upgrade: %w", err)
	}
	return <-a.opened, nil
}

// failureStatus returns the status for a failure on our side.
func failureStatus(err error) int {
	if errors.Is(err, tasks.ErrShutdown) {
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

func answerFailure(w http.ResponseWriter, err error) error {
	status := failureStatus(err)
	http.Error(w, http.StatusText(status), status)
	return err
}

func answerHijacked(nc net.Conn, err error) {
	_ = nc.SetWriteDeadline(time.Now().Add(time.Second))
	response := http.Response{StatusCode: failureStatus(err), ProtoMajor: 1, ProtoMinor: 1, Close: true}
	_ = response.Write(nc) // The caller has a better error.
	_ = nc.Close()
}
