package reactor

import (
	"net"

	"github.com/ringloop/ringloop/internal/endpoint/stream"
	"github.com/ringloop/ringloop/internal/selector"
)

// origin is all that a connection has in common with others from the same listener, or
// from equal dials, on one loop. Sharing it keeps a Conn small.
type origin struct {
	site     stream.Site
	hooks    *hooks
	loop     *Loop
	listener *Listener // Nil unless they were accepted.
	addrs    sharedAddresses
	local    net.Addr // Nil if each has a port of its own.
	peer     net.Addr // Nil unless they are Unix sockets.

	conns int // Loop only. The rest never changes.
}

// originKey is what must be equal for two connections to share an origin.
type originKey struct {
	settings settings
	listener *Listener
	addrs    sharedAddresses
}

func (o *origin) key() originKey {
	return originKey{settings{o.site.Settings, o.hooks}, o.listener, o.addrs}
}

// newConn returns a connection that start must follow. ln is nil unless it was accepted.
func (l *Loop) newConn(h Handler, settings *settings, ln *Listener, local, peer selector.Address) *Conn {
	shared, own := splitAddresses(local, peer, settings.Dialled)
	key := originKey{*settings, ln, shared}
	o := l.lastOrigin // The key is large, and comparing it costs less than hashing it.
	if o == nil || o.key() != key {
		o = l.origins[key]
	}
	if o == nil {
		o = &origin{site: stream.Site{Shared: l.streams, Settings: settings.Settings}, hooks: settings.hooks, loop: l, listener: ln, addrs: shared}
		if own.localPort == 0 {
			o.local = local.Net()
		}
		if shared.kind() == selector.Unix {
			o.peer = peer.Net()
		}
		l.origins[key] = o
	}
	o.conns++
	l.lastOrigin = o
	return &Conn{handler: h, origin: o, addrs: own}
}

// start puts the socket on the loop. The connection owns fd from now on.
func (c *Conn) start(fd int, e stream.Events) {
	c.observeStart(fd)
	c.stream.Start(&c.origin.site, fd, c.origin.addrs.kind(), e)
}

// leave forgets the origin with its last connection, so that nothing keeps a closed
// listener or a dial's tls.Config alive.
func (o *origin) leave() {
	o.conns--
	if o.conns == 0 {
		delete(o.loop.origins, o.key())
		o.loop.lastOrigin = nil
	}
}
