package reactor

import (
	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/selector"
)

func init() {
	hook.Listen = func(loop any, s hook.Socket, addr selector.Address) (any, error) {
		cfg := s.Config.(ListenConfig)
		ln, err := loop.(*Loop).group.newListener(s.Handler.(Handler), &cfg)
		if err == nil {
			ln.start([]int{s.FD}, netAddr(addr))
		}
		return ln, err
	}
	hook.Attach = func(loop any, s hook.Socket, dialled bool, ended func(error)) (any, error) {
		h, _ := s.Handler.(Handler) // The settings refuse nil.
		return loop.(*Loop).attach(s.FD, h, s.Config.(ConnConfig), dialled, ended)
	}
	hook.Descriptor = func(conn any) int { return conn.(*Conn).stream.FD() }
	hook.Buffers = func(loop any) int { return loop.(*Loop).streams.Counters().Buffers }
}

// observer returns nil unless the loop belongs to package reactortest.
func (l *Loop) observer() hook.Observer {
	o, _ := l.system.(hook.Observer)
	return o
}

func (l *Loop) attach(fd int, h Handler, cfg ConnConfig, dialled bool, ended func(error)) (*Conn, error) {
	settings, err := cfg.settings(h, dialled)
	if err != nil {
		return nil, err
	}
	local, _ := l.system.LocalAddress(fd) // A new simulated connection has both.
	peer, _ := l.system.PeerAddress(fd)
	c := l.newConn(h, settings, nil, local, peer)
	c.start(fd, observedEvents{events{c}, ended})
	return c, nil
}

// observedEvents also tells a test how a connection ended.
type observedEvents struct {
	events
	ended func(error)
}

func (e observedEvents) Failed(err error) {
	e.ended(err)
	e.events.Failed(err)
}

func (e observedEvents) Ended(err error) {
	e.ended(err)
	e.events.Ended(err)
}
