package faults

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"testing/synctest"

	"github.com/ringloop/ringloop/reactor"
)

// udpActs are what user code does to a UDP socket, open or closed.
var udpActs = []choice[*udpSession]{
	{"WriteTo", 30, func(s *udpSession) { s.writeSome(s.w.burst()) }},
	{"WriteTo of too much", 1, func(s *udpSession) {
		err := s.conn.WriteTo(s.w.tape.plain[:65508], s.route())
		s.check(errors.Is(err, syscall.EMSGSIZE) || s.closeAsked || s.mayBeAborted(), "a datagram that UDP cannot carry is refused")
	}},
	{"Handle.SendTo", 12, func(s *udpSession) { s.handleSend(s.w.burst()) }},
	{"Handle.Do", 5, (*udpSession).handleDo},
	{"Handle.Close", 1, func(s *udpSession) { _ = s.conn.Handle().Close(); s.noteCloseAsked() }},
	{"Close", 1, (*udpSession).close},
	{"AfterFunc", 3, func(s *udpSession) { s.conn.AfterFunc(s.w.delay(), func() { s.event("AfterFunc", func() {}) }) }},
	{"Rebuild", 1, func(s *udpSession) { s.w.rebuild() }},
	{"a connection", 3, func(s *udpSession) { onSession((*session).act)(s.w) }},
}

// improvise does a few things from inside a callback, some to other sockets.
func (s *udpSession) improvise() {
	for w := s.w; w.chance(w.restless); {
		pick(w, s, s, s, pick(w, w.udpSessions...)).act()
	}
}

func (s *udpSession) act() {
	w := s.w
	if s.conn == nil || w.calm || w.budget == 0 {
		return
	}
	w.budget--
	act := pick(w, w.udpActs...)
	s.logf("calls %s", act.name)
	act.do(s)
}

func (s *udpSession) close() {
	_ = s.conn.Close()
	s.noteClose()
}

func (s *udpSession) noteClose() {
	s.closing = true
	s.noteCloseAsked()
}

func (s *udpSession) noteCloseAsked() {
	if !s.closeAsked {
		s.closeAsked, s.closeAskedAt = true, s.w.Now()
	}
}

// mayBeAborted reports whether the loop could have ended the socket, which OnClose trails.
func (s *udpSession) mayBeAborted() bool { return s.w.troubled || s.w.stopping || s.w.died }

func (s *udpSession) route() reactor.Route {
	w := s.w
	route := reactor.Route{Peer: pick(w, s.peers...).Address()}
	switch {
	case w.chance(0.15):
		route.Peer = pick(w, closedPort, closedPort, noPort)
	case s.dialled.IsValid():
		route.Peer = pick(w, s.dialled, netip.AddrPort{})
	}
	if w.chance(0.3) {
		route.Local = s.localIP()
	}
	return route
}

func cost(queue []*datagram) (n int) {
	for _, d := range queue {
		n += len(d.data) + datagramOverhead
	}
	return n
}

func (s *udpSession) writeSome(n int) {
	w := s.w
	size, route, variety := w.datagramSize(), s.route(), pick(w, 1, 1, 0.2, 0.01)
	for range n {
		if w.chance(variety) { // Only datagrams of one size and route make a run.
			size = w.datagramSize()
		}
		if w.chance(variety) {
			route = s.route()
		}
		d := datagram{w.cutDatagram(w.tape.plain, size), route}
		_ = w.tape.lend(d.data, func(p []byte) error { s.write(d, p); return nil })
	}
}

// write checks a call of WriteTo with p, which is a copy of d's bytes.
func (s *udpSession) write(d datagram, p []byte) {
	if s.checkedWrite(p, d.route) {
		s.direct = append(s.direct, &d)
	}
}

func (s *udpSession) checkedWrite(p []byte, to reactor.Route) (accepted bool) {
	// The model does not know how much of the mail has reached the queue.
	least, size := cost(s.direct), len(p)+datagramOverhead
	most := least + cost(s.mail)
	err := s.conn.WriteTo(p, to)
	switch {
	case err == nil:
		s.check(!s.closing, "a closed socket refuses writes")
		s.check(least == 0 || least+size <= s.cfg.MaxOutput, "queued output is bounded")
	case errors.Is(err, reactor.ErrUnwritable):
		s.check(most > 0 && most+size > s.cfg.MaxOutput, "a datagram that fits, or finds the queue empty, is taken")
		s.drainOwed = true
	default:
		s.check(errors.Is(err, net.ErrClosed) && (s.closeAsked || s.mayBeAborted()), "only a full or closed socket refuses a write")
	}
	return err == nil
}

// newMail adds a datagram to the mail. It is never empty, so its bytes tell it from a direct one.
func (s *udpSession) newMail() *datagram {
	d := &datagram{s.w.cutDatagram(s.w.tape.marked, 1+s.w.datagramSize()), s.route()}
	s.mail = append(s.mail, d)
	return d
}

func (s *udpSession) withdrawMail(d *datagram) {
	s.mail = slices.DeleteFunc(s.mail, func(other *datagram) bool { return other == d })
}

// mailed checks the result of a send through the Handle.
func (s *udpSession) mailed(d *datagram, err error) {
	if err == nil {
		return
	}
	s.withdrawMail(d)
	if errors.Is(err, reactor.ErrUnwritable) {
		s.refused, s.w.seen["udp Handle refused"] = true, true
	} else {
		s.check(errors.Is(err, net.ErrClosed) && (s.closeAsked || s.mayBeAborted()), "only a full or closed socket's Handle refuses")
	}
}

func (s *udpSession) handleSend(n int) {
	if s.senderWaits() {
		return
	}
	w, h := s.w, s.conn.Handle()
	send := pick(w, h.TrySendTo, func(p []byte, to reactor.Route) error { return h.SendTo(context.Background(), p, to) })
	for range n {
		d := s.newMail()
		err := w.tape.lend(d.data, func(p []byte) error { return send(p, d.route) })
		s.check(err != nil || !s.closeAsked, "a closed socket's Handle refuses")
		s.mailed(d, err)
	}
}

// handleDo writes from the call, which shows the call's place among the Handle's sends.
func (s *udpSession) handleDo() {
	if s.senderWaits() {
		return
	}
	d, place := s.newMail(), s.callsGiven+1
	err := s.conn.Handle().Do(func(*reactor.PacketConn) {
		s.callback("Do", func() {
			s.callsRun++
			s.check(s.callsRun == place, "calls run once each, in order")
			if !s.checkedWrite(d.data, d.route) {
				s.withdrawMail(d)
			}
		})
	})
	s.mailed(d, err)
	if err == nil {
		s.callsGiven++
	}
}

// udpSender is a goroutine that waits in PacketHandle.SendTo.
type udpSender struct {
	datagram *datagram
	result   chan error
}

func (s *udpSession) sendFromGoroutine() {
	if !s.w.concurrent || s.conn == nil || s.senderWaits() {
		return
	}
	d, h, result := s.newMail(), s.conn.Handle(), make(chan error, 1)
	s.logf("goroutine sends")
	s.sender = &udpSender{d, result}
	go func() { result <- h.SendTo(context.Background(), d.data, d.route) }()
	synctest.Wait()
	if s.senderWaits() {
		s.refused, s.w.seen["udp sender had to wait"] = true, true
	}
}

// senderWaits reports whether the sender is still at it. Meanwhile nobody else uses
// the Handle, since only one caller's order is promised.
func (s *udpSession) senderWaits() bool {
	if s.sender != nil && len(s.sender.result) > 0 {
		err := <-s.sender.result
		s.check(!errors.Is(err, reactor.ErrUnwritable), "off the loops, SendTo waits for room")
		s.mailed(s.sender.datagram, err)
		s.sender = nil
	}
	return s.sender != nil
}
