//go:build linux

package load

import (
	"errors"
	"fmt"
	"io"
	"time"
)

// client is one of the Config.Conns.
type client interface {
	// establish connects, and waits until the server is ready for requests.
	establish() error
	// send makes n requests, whose latency counts from since.
	send(n int, since time.Duration) error
	// serve does the writing and reading that epoll has found possible, and returns
	// how many new requests there is room for.
	serve(events uint32) (room int, err error)
	hangUp()
}

// place is what every client has.
type place struct {
	*worker
	id    int     // Among all of the Generator's clients.
	index int32   // Among its worker's.
	sock  *socket // Nil while there is none.
}

// addClients gives w its share of the clients.
func (w *worker) addClients() {
	var audience audience
	for id := w.number; id < w.cfg.Conns; id += w.cfg.Threads {
		p := place{worker: w, id: id, index: int32(len(w.clients))}
		var c client
		switch w.cfg.Protocol {
		case Echo, Relay:
			c = newStream(p, echo{from: id})
		case HTTP:
			c = newStream(p, &httpDialect{})
		case WebSocket:
			c = newStream(p, &webSocket{})
		case UDP:
			c = w.losses.add(p)
		case Broadcast:
			c = audience.add(p)
		}
		w.clients = append(w.clients, c)
	}
	w.senders = w.clients
	if w.cfg.Protocol == Broadcast {
		w.senders = w.clients[len(w.clients)-1:] // All have subscribed by the time that it connects.
	}
}

func (p *place) hangUp() {
	if p.sock != nil {
		p.sock.close()
		p.sock = nil
	}
}

// failed names the client in err, unless that is nil.
func (p *place) failed(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("closed by the server")
	}
	return fmt.Errorf("connection %d: %w", p.id+1, err)
}
