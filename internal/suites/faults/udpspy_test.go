package faults

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/reactor"
)

const (
	// batchesInARow is how many receives one completion may lead to (C6).
	batchesInARow = 4
	// datagramsInATurn is how many a handler may get, however the kernel has merged them.
	datagramsInATurn = 128
)

// ListenUDP tells the session that is opening which socket it has.
func (k spy) ListenUDP(network, address string, options selector.ListenOptions) ([]selector.UDPSocket, error) {
	sockets, err := k.Kernel.ListenUDP(network, address, options)
	if err == nil {
		k.w.opening.bind(sockets[0])
	}
	return sockets, err
}

// DialUDP does the same for a dialled one.
func (k spy) DialUDP(ctx context.Context, network, address string, control selector.Control) (selector.UDPSocket, error) {
	socket, err := k.Kernel.DialUDP(ctx, network, address, control)
	if err == nil {
		k.w.opening.bind(socket)
	}
	return socket, err
}

func (s *udpSession) bind(socket selector.UDPSocket) {
	s.local, s.probe, s.w.udpByFD[socket.FD] = socket.Local, s.w.ProbeUDP(socket.FD), s
}

// Select begins a turn, in which each socket has a new share.
func (s spySelector) Select(timeout time.Duration) (int, error) {
	for _, session := range s.w.udpSessions {
		session.offered = 0
	}
	return s.Selector.Select(timeout)
}

// ReceiveDatagrams checks that a busy socket leaves time for others.
func (k spy) ReceiveDatagrams(fd, limit int) ([]selector.Incoming, error) {
	k.w.batches++
	k.w.udpByFD[fd].check(k.w.batches <= batchesInARow, "a socket reads a bounded number of batches in a row (C6)")
	batch, err := k.Kernel.ReceiveDatagrams(fd, limit)
	for _, in := range batch {
		if len(in.Data) > in.Size {
			k.w.seen["udp merged"] = true
		}
	}
	return batch, err
}

// SendDatagrams checks what the kernel takes, and notes what it fails.
func (k spy) SendDatagrams(fd int, batch []selector.Outgoing) (int, error) {
	s := k.w.udpByFD[fd]
	sent, err := k.Kernel.SendDatagrams(fd, batch)
	for _, out := range batch[:sent] {
		if out.Size > 0 {
			k.w.seen["udp run sent"] = true
		}
		for data := range out.Datagrams() {
			d := s.asSent(data, reactor.Route(out.To.Route))
			s.leftQueue(d)
			s.inKernel = append(s.inKernel, d)
		}
	}
	switch {
	case errors.Is(err, syscall.EAGAIN):
		if s.stalled && k.w.calm {
			k.w.seen["udp send buffer full"] = true
		}
	case err != nil && batch[0].Size > 0: // It is no reason to drop a datagram.
		k.w.seen["udp run refused"] = true
	case err != nil:
		s.lastFailed = s.asSent(batch[0].Data, reactor.Route(batch[0].To.Route))
		s.failures++
	case sent < len(batch):
		k.w.seen["udp short batch"] = true
	}
	return sent, err
}

// asSent returns a copy of a datagram, with the addresses that the kernel would fill in.
func (s *udpSession) asSent(data []byte, to reactor.Route) datagram {
	to.Peer = cmp.Or(to.Peer, s.dialled)
	to.Local = cmp.Or(to.Local, s.local.Addr())
	if to.Local.IsUnspecified() {
		to.Local = to.Peer.Addr()
	}
	return datagram{bytes.Clone(data), to}
}

// leftQueue strikes off a datagram that was sent, or reported as dropped.
func (s *udpSession) leftQueue(d datagram) {
	s.failures = 0
	queue := &s.direct
	if len(d.data) > 0 && d.data[0]&mailed != 0 {
		queue = &s.mail
	}
	if len(*queue) == 0 {
		s.check(false, "only what was accepted is sent, and that once")
		return
	}
	next := (*queue)[0]
	*queue = (*queue)[1:]
	s.check(bytes.Equal(d.data, next.data), "datagrams leave whole and in order, with none lost or repeated")
	s.check(d.route == s.asSent(nil, next.route).route, "a datagram leaves along its Route")
}
