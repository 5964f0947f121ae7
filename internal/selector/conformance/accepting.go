package conformance

import (
	"slices"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

func (r *rig) acceptor() (*end, selector.Address) {
	fd, addr := r.listen()
	return r.attach(fd, selector.Listener), addr
}

func (e *end) expectAccepted(n int) {
	e.r.t.Helper()
	e.r.await("the connections are accepted", func() bool { return len(e.accepted) >= n })
	e.r.Len(e.accepted, n)
}

var accepting = map[string]func(*rig){
	"AcceptYieldsUsableConnections": func(r *rig) {
		l, addr := r.acceptor()
		l.accept()
		for i := range 3 {
			r.quiet()
			far := r.dial(addr)
			l.expectAccepted(i + 1)
			r.CheckFlags(l.accepted[i])
			near := r.attach(l.accepted[i], r.kind)
			near.receive()
			near.expect(r.say(far, "hello"))
		}
	},

	"AcceptDrainsACrowdedBacklog": func(r *rig) {
		for _, armed := range []bool{false, true} {
			l, addr := r.acceptor()
			if armed {
				l.accept()
				r.quiet()
			}
			for range crowd {
				r.dial(addr)
			}
			if !armed {
				l.accept()
			}
			l.expectAccepted(crowd)
			r.True(l.busy(selector.Accept))
		}
	},

	"CancelRacesLoseNoConnection": func(r *rig) {
		l, addr := r.acceptor()
		for i := range 20 {
			l.accept()
			if i%2 == 0 {
				r.turn(0)
			}
			r.dial(addr)
			r.dial(addr)
			l.cancel(selector.Accept)
			r.Equal(syscall.ECANCELED, l.finish(selector.Accept).Errno)
		}
		r.quiet()
		l.accept()
		l.expectAccepted(40)
	},

	// C20
	"AcceptEndsWithoutDescriptorsAndCanResume": func(r *rig) {
		l, addr := r.acceptor()
		r.dial(addr)
		r.WithoutDescriptors(func() {
			l.accept()
			r.Equal(syscall.EMFILE, l.finish(selector.Accept).Errno)
			r.quiet()
		})
		l.accept()
		l.expectAccepted(1)
	},

	// C21
	"SettledListenerClosesAtOnce": func(r *rig) {
		l, addr := r.acceptor()
		l.accept()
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
		l.react = func(c *selector.Completion) { r.attach(c.N, r.kind).receive() }
		l.accept()
		for range crowd {
			r.say(r.dial(addr), "hi")
		}
		l.expectAccepted(crowd)
		for _, near := range slices.Clone(r.ends[1:]) {
			near.expect([]byte("hi"))
		}
	},
}
