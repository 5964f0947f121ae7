package conformance

import (
	"bytes"
	"errors"
	"net/netip"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// udpEnd is an attached UDP socket.
type udpEnd struct {
	*end
	selector.UDPSocket
}

func (r *rig) attachUDP(s selector.UDPSocket) udpEnd {
	r.CheckFlags(r.own(s.FD))
	return udpEnd{r.attach(s.FD, selector.Polled), s}
}

func (r *rig) listenUDP(address string) udpEnd {
	sockets, err := r.ListenUDP("udp4", address, oneSocket)
	r.NoError(err)
	r.Len(sockets, 1)
	return r.attachUDP(sockets[0])
}

func (r *rig) dialUDP(peer netip.AddrPort) udpEnd {
	s, err := r.DialUDP(r.t.Context(), "udp4", peer.String(), nil)
	r.NoError(err)
	return r.attachUDP(s)
}

// closedPort returns an address that answers "port unreachable". A socket that is
// connected elsewhere holds it, so that no other process can take it meanwhile.
func (r *rig) closedPort() netip.AddrPort { return r.dialUDP(r.listenUDP("127.0.0.1:0").Local).Local }

func outgoing(route selector.Route, data []byte) selector.Outgoing {
	return selector.Outgoing{Data: data, To: selector.Destination{Route: route}}
}

func to(peer netip.AddrPort, text string) selector.Outgoing {
	return outgoing(selector.Route{Peer: peer}, []byte(text))
}

// trySend sends until batch is gone or a call fails, and returns what is left.
func (u udpEnd) trySend(batch ...selector.Outgoing) (left []selector.Outgoing, err error) {
	for len(batch) > 0 && (err == nil || errors.Is(err, syscall.EAGAIN)) {
		var n int
		n, err = u.r.SendDatagrams(u.FD, batch[:min(len(batch), selector.MaxBatch)])
		u.r.True((n > 0) == (err == nil), "sent %d with the error %v", n, err)
		batch = batch[n:]
	}
	return batch, err
}

func (u udpEnd) sendAll(batch ...selector.Outgoing) {
	_, err := u.trySend(batch...)
	u.r.NoError(err)
}

// sendRun sends a run, or if that cannot be done its datagrams, which it returns.
func (u udpEnd) sendRun(route selector.Route, data []byte, size int) (parts []selector.Outgoing) {
	run := selector.Outgoing{Data: data, Size: size, To: selector.Destination{Route: route}}
	for data := range run.Datagrams() {
		parts = append(parts, outgoing(route, data))
	}
	if !u.SendsRuns {
		u.sendAll(parts...)
	} else if _, err := u.trySend(run); err != nil {
		u.sendAll(parts...)
	}
	return parts
}

// receiveAll polls and receives until n datagrams have come. It splits merged ones.
func (u udpEnd) receiveAll(n int) (got []selector.Incoming) {
	for len(got) < n {
		u.poll(selector.Readable)
		u.expectReady(selector.Readable)
		batch, err := u.r.ReceiveDatagrams(u.FD, selector.MaxBatch)
		u.r.NoError(err)
		u.r.True(len(batch) >= 1 && len(batch) <= selector.MaxBatch, "a batch of %d", len(batch))
		for _, in := range batch {
			u.r.False(in.Truncated)
			for data := range in.Datagrams() {
				got = append(got, selector.Incoming{Data: bytes.Clone(data), From: in.From})
			}
		}
	}
	u.r.Len(got, n)
	return got
}

// expectIdle checks that the socket has no input and no error.
func (u udpEnd) expectIdle() {
	u.poll(selector.Readable)
	u.r.quiet()
	u.r.settle()
	_, err := u.r.ReceiveDatagrams(u.FD, selector.MaxBatch)
	u.r.ErrorIs(err, syscall.EAGAIN)
	_, ok := u.r.TakeDatagramError(u.FD)
	u.r.False(ok)
}

// expectUnreachable takes the one entry of the error queue.
func (u udpEnd) expectUnreachable(peer netip.AddrPort) {
	u.poll(either)
	u.expectReady(either)
	e, ok := u.r.TakeDatagramError(u.FD)
	u.r.True(ok)
	u.r.Equal(selector.DatagramError{Peer: peer, Errno: syscall.ECONNREFUSED, ICMP: true}, e)
	u.expectIdle()
}

// datagrams holds the scenarios of selector.Datagrams (C24). None has a full send buffer,
// which UDP on loopback never finds.
var datagrams = map[string]func(*rig){
	"DatagramsKeepTheirBoundsAndOrderAcrossBatches": func(r *rig) {
		a, b := r.listenUDP("127.0.0.1:0"), r.listenUDP("127.0.0.1:0")
		b.expectIdle()
		var sent []selector.Outgoing
		for i := range 2*selector.MaxBatch + 5 {
			sent = append(sent, outgoing(selector.Route{Peer: b.Local}, noise(i, i/4))) // The first are empty.
		}
		sent = append(sent, outgoing(selector.Route{Peer: b.Local}, noise(1, 65507)))
		a.sendAll(sent...)
		for i, in := range b.receiveAll(len(sent)) {
			r.sameBytes(sent[i].Data, in.Data)
			r.Equal(a.Local, in.From.Peer)
		}
		b.expectIdle()
	},

	"RunsArriveAsTheirDatagramsUpToTheLimits": func(r *rig) {
		a, b := r.listenUDP("127.0.0.1:0"), r.listenUDP("127.0.0.1:0")
		for _, run := range []struct{ total, size int }{
			{2, 1}, {3500, 1000}, {selector.MaxRun * 10, 10}, {selector.MaxRunBytes, 1200}, {selector.MaxRunBytes, selector.MaxRunBytes - 1},
		} {
			sent := a.sendRun(selector.Route{Peer: b.Local}, noise(run.size, run.total), run.size)
			sent = append(sent, to(b.Local, "is longer than some, and not cut up"))
			a.sendAll(sent[len(sent)-1])
			for i, in := range b.receiveAll(len(sent)) {
				r.sameBytes(sent[i].Data, in.Data)
			}
		}
		b.expectIdle()
	},

	"RunKeepsBothOfItsAddresses": func(r *rig) {
		a, b := r.listenUDP("0.0.0.0:0"), r.listenUDP("0.0.0.0:0")
		source := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.2"), a.Local.Port())
		asked := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.3"), b.Local.Port())
		a.sendRun(selector.Route{Peer: asked, Local: source.Addr()}, noise(1, 300), 100)
		for _, in := range b.receiveAll(3) {
			r.Equal(selector.Route{Peer: source, Local: asked.Addr()}, in.From)
		}
	},

	"RefusedRunSendsNothing": func(r *rig) {
		a := r.listenUDP("127.0.0.1:0")
		r.True(a.SendsRuns)
		run := to(netip.AddrPortFrom(a.Local.Addr(), 0), "no port")
		run.Size = 2
		left, err := a.trySend(to(a.Local, "one"), run, to(a.Local, "two"))
		r.ErrorIs(err, syscall.EINVAL)
		r.Len(left, 2)
		r.Equal("one", string(a.receiveAll(1)[0].Data))
		a.expectIdle()
	},

	"ReceiveLeavesWhatIsPastItsLimit": func(r *rig) {
		a, b := r.listenUDP("127.0.0.1:0"), r.listenUDP("127.0.0.1:0")
		a.sendAll(to(b.Local, "1"), to(b.Local, "22"), to(b.Local, "333")) // Growing, so they make no run.
		b.poll(selector.Readable)
		b.expectReady(selector.Readable)
		batch, err := r.ReceiveDatagrams(b.FD, 1)
		r.NoError(err)
		r.Len(batch, 1)
		r.Equal("22", string(b.receiveAll(2)[0].Data))
	},

	"WildcardLearnsTheAddressAskedAndCanReplyFromIt": func(r *rig) {
		server, client := r.listenUDP("0.0.0.0:0"), r.listenUDP("127.0.0.1:0")
		asked := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.2"), server.Local.Port())
		client.sendAll(to(asked, "question"))
		from := server.receiveAll(1)[0].From
		r.Equal(selector.Route{Peer: client.Local, Local: asked.Addr()}, from)
		server.sendAll(outgoing(from, []byte("answer")))
		r.Equal(asked, client.receiveAll(1)[0].From.Peer)
	},

	"DialledSocketNeedsNoAddressAndHearsOnlyItsPeer": func(r *rig) {
		server, stranger := r.listenUDP("127.0.0.1:0"), r.listenUDP("127.0.0.1:0")
		client := r.dialUDP(server.Local)
		r.Equal(server.Local, client.Peer)
		client.sendAll(selector.Outgoing{Data: []byte("question")})
		r.Equal(client.Local, server.receiveAll(1)[0].From.Peer)
		stranger.sendAll(to(client.Local, "intruder"))
		server.sendAll(to(client.Local, "answer"))
		r.Equal("answer", string(client.receiveAll(1)[0].Data))
		client.expectIdle()
	},

	"ICMPErrorFailsOneReceiveAndIsQueued": func(r *rig) {
		u, closed := r.listenUDP("127.0.0.1:0"), r.closedPort()
		u.poll(selector.Readable)
		r.quiet()
		u.sendAll(to(closed, "lost"))
		u.expectReady(selector.Readable)
		for _, want := range []error{syscall.ECONNREFUSED, syscall.EAGAIN} {
			_, err := r.ReceiveDatagrams(u.FD, selector.MaxBatch)
			r.ErrorIs(err, want)
		}
		u.expectUnreachable(closed)
	},

	"ICMPErrorFailsOneSendToAnotherPeer": func(r *rig) {
		u, other, closed := r.listenUDP("127.0.0.1:0"), r.listenUDP("127.0.0.1:0"), r.closedPort()
		u.sendAll(to(closed, "lost"))
		u.poll(selector.Readable)
		u.expectReady(selector.Readable)
		left, err := u.trySend(to(other.Local, "kept"))
		r.ErrorIs(err, syscall.ECONNREFUSED)
		u.sendAll(left...)
		other.receiveAll(1)
		other.expectIdle()
		u.expectUnreachable(closed)
	},

	"TakingTheLastErrorClearsThePendingOne": func(r *rig) {
		u, closed := r.listenUDP("127.0.0.1:0"), r.closedPort()
		u.sendAll(to(closed, "lost"))
		u.expectUnreachable(closed)
	},

	"RefusedDatagramEndsTheBatchAndFailsOnlyAtItsHead": func(r *rig) {
		a, b := r.listenUDP("127.0.0.1:0"), r.listenUDP("127.0.0.1:0")
		left, err := a.trySend(to(b.Local, "one"), to(netip.AddrPortFrom(b.Local.Addr(), 0), "no port"), to(b.Local, "two"))
		r.ErrorIs(err, syscall.EINVAL)
		r.Len(left, 2)
		a.sendAll(left[1])
		got := b.receiveAll(2)
		r.Equal("one two", string(got[0].Data)+" "+string(got[1].Data))
		a.expectIdle()
	},

	"DatagramsWaitThroughARebuild": func(r *rig) {
		a, b := r.listenUDP("127.0.0.1:0"), r.listenUDP("127.0.0.1:0")
		b.poll(selector.Readable)
		r.quiet()
		a.sendAll(to(b.Local, "waiting"))
		r.moveTo(r.newSelector())
		b.receiveAll(1)
	},
}
