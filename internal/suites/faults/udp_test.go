package faults

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

const (
	udpCloseTimeout = 10 * time.Second
	// datagramOverhead is what each queued datagram adds to its size, against MaxOutput.
	datagramOverhead = 96
)

var (
	closedPort = netip.MustParseAddrPort("127.0.0.1:9") // It answers with an ICMP error.
	noPort     = netip.MustParseAddrPort("127.0.0.1:0") // The kernel refuses to send there.
)

// datagram is one that the model expects, in either direction.
type datagram struct {
	data  []byte
	route reactor.Route
}

// udpSession is the model of one UDP socket, and its handler.
type udpSession struct {
	w       *world
	id      int
	cfg     reactor.PacketConfig
	conn    *reactor.PacketConn // Nil until OnOpen.
	dial    *tasks.Future[reactor.PacketHandle]
	dialled netip.AddrPort
	local   netip.AddrPort // Valid once there is a socket.
	probe   sim.UDPProbe
	peers   []sim.UDPPeer
	stalled bool

	unread  []datagram // In the socket, and not yet given to OnPacket.
	offered int        // Calls of OnPacket in this turn.

	// Output that is accepted and has not reached the kernel. Each list keeps its own order.
	direct, mail []*datagram
	inKernel     []datagram
	lastFailed   datagram // The first of the last batch that gave an error.
	failures     int      // Such batches since a datagram last left the queue.
	icmpReported int
	drainOwed    bool
	refused      bool // By the Handle, since the last OnDrain.
	sender       *udpSender
	callsGiven   int
	callsRun     int

	// The end.
	closing      bool // Close has been called on the loop.
	closeAsked   bool // That, or on the Handle.
	closeAskedAt time.Duration
	toldShutdown bool
	fatalPanic   bool // In OnOpen or OnShutdown.
	closed       bool
	err          error
}

func (s *udpSession) logf(format string, args ...any) {
	if s.w.traced {
		s.w.logf("udp #%d %s", s.id, fmt.Sprintf(format, args...))
	}
}

// check fails the schedule unless ok. All the rules are part of C24.
func (s *udpSession) check(ok bool, rule string) {
	if !ok {
		s.w.fail("UDP socket #%d: %s", s.id, rule)
	}
}

// callback runs fn as one of the socket's callbacks, and then does as it likes.
func (s *udpSession) callback(name string, fn func()) {
	s.w.exclusively(name, func() {
		s.logf("%s", name)
		s.w.seen["udp "+name] = true
		fn()
		s.improvise()
		switch w := s.w; {
		case w.calm:
		case w.chance(w.restless / 20):
			s.logf("panics")
			w.seen["udp panic"] = true
			if name == "OnOpen" || name == "OnShutdown" {
				s.fatalPanic = true
				s.noteClose()
			}
			panic(errPanic)
		case w.budget > 0 && w.chance(w.restless/2000):
			s.logf("calls Goexit")
			w.died = true
			runtime.Goexit()
		}
	})
}

// event is callback for those that lie between OnOpen and OnClose.
func (s *udpSession) event(name string, fn func()) {
	s.check(s.conn != nil && !s.closed, name+" comes between OnOpen and OnClose")
	s.callback(name, fn)
}

func (s *udpSession) OnOpen(c *reactor.PacketConn) {
	s.check(s.conn == nil, "OnOpen comes once")
	s.conn = c
	s.event("OnOpen", func() {})
}

func (s *udpSession) OnPacket(_ *reactor.PacketConn, p reactor.Packet) {
	s.event("OnPacket", func() {
		s.check(!s.closing, "input stops at Close")
		s.offered++
		s.check(s.offered <= datagramsInATurn, "a socket gets a bounded number of datagrams in a turn (C6)")
		if s.offered == datagramsInATurn {
			s.w.seen["udp share used up"] = true
		}
		if len(s.unread) == 0 {
			s.check(false, "OnPacket gets only what a peer sent, and that once")
			return
		}
		sent := s.unread[0]
		s.unread = s.unread[1:]
		kept := sent.data[:min(len(sent.data), s.cfg.MaxPacket)]
		s.check(bytes.Equal(p.Data, kept), "datagrams arrive in order, whole up to MaxPacket")
		s.check(p.Truncated == (len(kept) < len(sent.data)), "Truncated marks just those that were cut")
		s.check(p.From == sent.route, "From is the peer and the address that it asked")
		if p.Truncated {
			s.w.seen["udp truncated"] = true
		}
		if s.id%2 == 0 {
			s.write(datagram{kept, p.From}, p.Data)
		}
		clear(p.Data)
	})
}

func (s *udpSession) OnError(_ *reactor.PacketConn, err *net.OpError) {
	s.event("OnError", func() {
		s.logf("error: %v", err)
		icmp := s.probe.ICMP()
		_, fromCall := errors.AsType[*os.SyscallError](err)
		var peer netip.AddrPort
		if addr, ok := err.Addr.(*net.UDPAddr); ok {
			peer = addr.AddrPort()
		}
		switch {
		case !fromCall:
			s.w.seen["udp ICMP error"] = true
			s.icmpReported++
			s.check(errors.Is(err, syscall.ECONNREFUSED) && peer == closedPort, "an ICMP error names its peer")
			s.check(s.icmpReported <= icmp.Queued, "an ICMP error is reported once")
		case err.Op == "read":
			s.w.seen["udp ICMP error without details"] = true
			s.check(icmp.Dropped > 0, "a read fails only for an ICMP error that was not queued")
		default:
			s.w.seen["udp refused by the kernel"] = true
			s.check(peer == s.lastFailed.route.Peer, "a dropped datagram is reported with its peer")
			// Two ICMP errors in a row that were not queued look like the datagram's own.
			s.check(peer == noPort || s.failures >= 2 && icmp.Dropped >= 2, "trouble with one datagram costs no other")
			s.leftQueue(s.lastFailed)
		}
	})
}

func (s *udpSession) OnDrain(c *reactor.PacketConn) {
	s.event("OnDrain", func() {
		s.check(s.drainOwed || s.refused, "OnDrain follows a refusal")
		s.check(max(c.Queued(), cost(s.direct)) <= s.cfg.MaxOutput/2, "OnDrain comes once the queue is half empty")
		s.drainOwed, s.refused = false, false
	})
}

func (s *udpSession) OnShutdown(*reactor.PacketConn) {
	s.event("OnShutdown", func() {
		s.check((s.w.stopping || s.w.died) && !s.toldShutdown, "OnShutdown comes once, after Shutdown")
		s.toldShutdown = true
		if s.w.chance(0.8) {
			s.close()
		}
	})
}

func (s *udpSession) OnClose(_ *reactor.PacketConn, err error) {
	s.event("OnClose", func() {
		s.logf("closed: %v", err)
		kind, justified := s.explain(err)
		s.w.seen["udp closed: "+kind] = true
		s.check(justified, fmt.Sprintf("nothing justifies OnClose(%v)", err))
		s.check(s.probe.Closed(), "OnClose follows the descriptor's close")
		s.closed, s.err = true, err
		s.noteClose()
	})
}

// explain names the kind of ending, and tells whether the schedule gave cause for it.
func (s *udpSession) explain(err error) (kind string, justified bool) {
	w, is := s.w, func(target error) bool { return errors.Is(err, target) }
	switch {
	case err == nil:
		return "orderly", s.closeAsked && !s.fatalPanic // conclude checks that nothing was lost.
	case is(tasks.ErrLoopDied):
		return "loop died", w.died
	case is(tasks.ErrPanic):
		return "panic", s.fatalPanic
	case is(tasks.ErrShutdown):
		return "shutdown timeout", w.died || w.stopping && w.Now() >= w.stopBy
	case is(os.ErrDeadlineExceeded):
		return "timeout", s.closeAsked && w.Now() >= s.closeAskedAt+udpCloseTimeout
	}
	return "unsettled", w.troubled && (is(registry.ErrUnsettled) || is(errInjected))
}
