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
			ln.start([]int{s.FD}, addr.Net())
		}
		return ln, err
	}
	hook.Attach = func(loop any, s hook.Socket, dialled bool) (any, error) {
		h, _ := s.Handler.(Handler) // The settings refuse nil.
		return loop.(*Loop).attach(s.FD, h, s.Config.(ConnConfig), dialled)
	}
	hook.Descriptor = func(conn any) int { return int(conn.(*Conn).Loop().system.Native(conn.(*Conn).stream.FD())) }
	hook.Buffers = func(loop any) int { return loop.(*Loop).streams.Counters().Buffers }
}

// simulated reports whether the loop belongs to package reactortest.
func (l *Loop) simulated() bool {
	_, is := l.system.(hook.Observer)
	return is
}

// observeStart and observeEnd do nothing unless the loop is simulated.
func (c *Conn) observeStart(fd int) {
	if o, ok := c.Loop().system.(hook.Observer); ok {
		o.Started(fd, c)
	}
}

func (c *Conn) observeEnd(err error) {
	if o, ok := c.Loop().system.(hook.Observer); ok {
		o.Ended(c, err)
	}
}

func (l *Loop) attach(fd int, h Handler, cfg ConnConfig, dialled bool) (*Conn, error) {
	settings, err := cfg.settings(h, dialled)
	if err != nil {
		return nil, err
	}
	local, _ := l.system.LocalAddress(fd) // A new simulated connection has both.
	peer, _ := l.system.PeerAddress(fd)
	c := l.newConn(h, settings, nil, local, peer)
	c.start(fd, events{c})
	return c, nil
}
