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

func (l *Loop) attach(fd int, h Handler, cfg ConnConfig, dialled bool, ended func(error)) (*Conn, error) {
	settings, err := cfg.settings(h, dialled)
	if err != nil {
		return nil, err
	}
	local, _ := l.system.LocalAddress(fd) // A new simulated connection has both.
	peer, _ := l.system.PeerAddress(fd)
	c := &Conn{handler: h, loop: l, origin: attached{}, ends: endsOf(local, peer, nil), peer: peer.IP}
	c.stream.Start(l.streams, fd, c.ends.kind(), settings, observed{events{c}, ended})
	return c, nil
}

// attached is the origin of a connection that a test made, or whose dial is over.
type attached struct{}

func (attached) ready() bool         { return true }
func (attached) open(c *Conn)        { c.handler.OnOpen(c) }
func (attached) failed(*Conn, error) {}
func (attached) ended()              {}

// observed tells a test how a connection ended.
type observed struct {
	events
	tell func(error)
}

func (o observed) Failed(err error) { o.tell(err) }

func (o observed) Ended(err error) {
	o.tell(err)
	o.events.Ended(err)
}
