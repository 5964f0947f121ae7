package selector

import (
	"context"
	"iter"
	"net"
	"net/netip"
	"syscall"
)

const (
	// MaxBatch is the most messages that one call receives or sends. A message is one
	// datagram, or a run: several along one Route, back to back, none empty, and all of
	// one size but for a shorter last.
	MaxBatch = 32

	// MaxRun is the most datagrams in a run that is sent. Only newer kernels take more.
	MaxRun = 64
	// MaxRunBytes is their greatest total. With its headers a run must fit one IP packet.
	MaxRunBytes = 65_000
)

// Datagrams is the part of a [System] for UDP sockets. They are attached as Polled.
//
// An ICMP error makes its socket ready for everything, and fails the next receive or
// send, whichever peer that is for. The socket stays usable. The error is also queued
// for TakeDatagramError, if there is room, and the socket is ready until it is taken.
type Datagrams interface {
	// ListenUDP makes sockets, on a network and address as in net.ListenPacket.
	// It blocks while it looks up a name. Any goroutine.
	ListenUDP(network, address string, options ListenOptions) ([]UDPSocket, error)
	// DialUDP makes a socket that hears only from address. It blocks while it looks up
	// a name, and control may be nil. Any goroutine.
	DialUDP(ctx context.Context, network, address string, control Control) (UDPSocket, error)
	// AdoptUDP takes the socket of a *net.UDPConn, and closes pc if that works. Any goroutine.
	AdoptUDP(pc net.PacketConn) (UDPSocket, error)
	// ZoneIndex returns the interface that an IPv6 zone names, or zero for none. Any goroutine.
	ZoneIndex(zone string) (uint32, error)

	// ReceiveDatagrams returns 1 to limit messages, or EAGAIN. The limit is at most MaxBatch.
	// They and their bytes are lent until its next call, on any socket.
	ReceiveDatagrams(fd, limit int) ([]Incoming, error)
	// SendDatagrams sends a prefix of batch, which has 1 to MaxBatch messages, and keeps
	// nothing. It returns an error only if it sent none: EAGAIN for a full send buffer. A short
	// count does not say what stopped it, and that may have been an ICMP error.
	//
	// A run is sent whole or not at all. It may be refused, with any error, although its
	// datagrams would leave one by one. It may draw one ICMP error for all of them.
	SendDatagrams(fd int, batch []Outgoing) (sent int, err error)
	// TakeDatagramError takes the oldest entry of the socket's error queue, if there is one.
	TakeDatagramError(fd int) (e DatagramError, ok bool)
}

// UDPSocket is a bound UDP socket. Here and in a Route, no IPv4 address is in its IPv6 form.
type UDPSocket struct {
	FD    int
	Local netip.AddrPort
	Peer  netip.AddrPort // Valid if the socket is connected.

	SendsRuns bool // Otherwise each Outgoing must be one datagram.
}

// Route is the two ends of a datagram.
type Route struct {
	Peer  netip.AddrPort
	Local netip.Addr
}

// Incoming is a message that has arrived. A run can have any length.
type Incoming struct {
	Data      []byte
	Size      int   // Of each datagram, though the last may be shorter.
	Truncated bool  // The end of Data is missing.
	From      Route // Local may be left out, unless the socket is bound to a wildcard.
}

// Outgoing is a message to send.
type Outgoing struct {
	Data []byte
	Size int // Of each datagram of a run, and less than len(Data). Zero for one datagram.
	To   Destination
}

// Count returns the number of datagrams in the message.
func (o *Outgoing) Count() int { return count(o.Data, o.Size) }

// Count returns the number of datagrams in the message.
func (in *Incoming) Count() int { return count(in.Data, in.Size) }

// Datagrams yields the parts of Data.
func (o *Outgoing) Datagrams() iter.Seq[[]byte] { return split(o.Data, o.Size) }

// Datagrams yields the parts of Data.
func (in *Incoming) Datagrams() iter.Seq[[]byte] { return split(in.Data, in.Size) }

func count(data []byte, size int) int {
	if size == 0 || size >= len(data) {
		return 1
	}
	return (len(data) + size - 1) / size
}

func split(data []byte, size int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for size > 0 && size < len(data) {
			if !yield(data[:size:size]) {
				return
			}
			data = data[size:]
		}
		yield(data)
	}
}

// Destination is a Route with the ZoneIndex of each address. With no Peer it is the
// connected one, and with no Local the System chooses.
type Destination struct {
	Route
	PeerZone, LocalZone uint32
}

// DatagramError is an entry of a socket's error queue.
type DatagramError struct {
	Peer  netip.AddrPort // Where the datagram was going.
	Errno syscall.Errno
	ICMP  bool // Otherwise it is local, and repeats the result of a send.
}
