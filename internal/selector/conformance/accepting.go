package conformance

import (
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

func (r *rig) acceptor() (*end, selector.Address) {
	fd, addr := r.listen()
	return r.attach(fd, selector.Listener), addr
}

var accepting = map[string]func(*rig){
	"ListenerIsReadableWhileConnectionsWait": func(r *rig) {
		l, addr := r.acceptor()
		for range 2 {
			l.poll(selector.Readable)
			r.quiet()
			for range crowd {
				r.dial(addr)
			}
			for range crowd {
				l.expectReady(selector.Readable)
				r.True(r.Readable(l.fd))
				r.CheckFlags(r.acceptNow(l.fd))
				l.poll(selector.Readable)
			}
			r.settle()
		}
	},

	"AcceptNamesThePeer": func(r *rig) {
		want, err := r.LocalAddress(r.dial(r.address))
		r.NoError(err)
		_, peer := r.acceptPeer(r.listener)
		r.Equal(want, peer)
	},

	// C20
	"AcceptFailsWithoutDescriptorsAndLosesNobody": func(r *rig) {
		l, addr := r.acceptor()
		r.dial(addr)
		l.poll(selector.Readable)
		l.expectReady(selector.Readable)
		r.WithoutDescriptors(func() {
			_, _, err := r.Accept(l.fd, false)
			r.ErrorIs(err, syscall.EMFILE)
			r.quiet()
		})
		l.poll(selector.Readable)
		l.expectReady(selector.Readable)
		r.acceptNow(l.fd)
	},

	// C21
	"SettledListenerClosesAtOnce": func(r *rig) {
		l, addr := r.acceptor()
		l.poll(selector.Readable)
		r.quiet()
		r.settle()
		l.detach()
		r.close(l.fd)

		fd := r.socket(addr)
		err := r.Connect(fd, addr)
		if err == nil {
			dialler := r.attach(fd, r.kind)
			dialler.poll(selector.Writable)
			dialler.finish(selector.Poll)
			err = r.Connected(fd)
		}
		r.ErrorIs(err, syscall.ECONNREFUSED)
	},

	"ConnectionsCanBeAttachedInsideTheBatch": func(r *rig) {
		l, addr := r.acceptor()
		greetings := make([][]byte, crowd)
		for i := range greetings {
			greetings[i] = r.say(r.dial(addr), "hi")
		}
		l.react = func(*selector.Completion) {
			for range greetings {
				r.attach(r.acceptNow(l.fd), r.kind).receive()
			}
		}
		l.poll(selector.Readable)
		l.expectReady(selector.Readable)
		for i, said := range greetings {
			r.ends[1+i].expect(said)
		}
	},
}
