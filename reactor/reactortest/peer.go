package reactortest

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/reactor"
)

// maxUnread is how much output a peer holds for the test before it stops reading.
const maxUnread = 64 << 20

// Peer is the far end of a connection, played by the test. It reads all that it is
// sent, and holds up to 64 MiB of it for Received and Expect. Bytes travel as
// strings, so nobody owns them. A Peer belongs to its Sim's goroutine.
type Peer struct {
	sim    *Sim
	socket *sim.Peer
	unread bytes.Buffer
	end    error // How the output ended: io.EOF or ECONNRESET.

	inBacklog bool
	conn      *reactor.Conn // The latest, if it has been adopted more than once.
	closed    bool
	err       error
}

func (s *Sim) newPeer(socket *sim.Peer) *Peer {
	p := &Peer{sim: s, socket: socket}
	s.peers, s.bySocket[*socket] = append(s.peers, p), p
	return p
}

// letPeersRead reports whether any of them made room for more output.
func (s *Sim) letPeersRead() (moved bool) {
	for _, p := range s.peers {
		n, err := p.unread.ReadFrom(io.LimitReader(p.socket, int64(maxUnread-p.unread.Len())))
		if err == nil && p.unread.Len() < maxUnread {
			err = io.EOF
		}
		moved = moved || n > 0
		if !errors.Is(err, syscall.EAGAIN) {
			p.end = err
		}
	}
	s.peers = slices.DeleteFunc(s.peers, func(p *Peer) bool { return p.end != nil })
	return moved
}

// Send sends each piece in a packet of its own, which the connection deals with
// before the next arrives. Pieces over 64 KiB are cut further. What a paused
// connection does not take waits, and what a closed one cannot is dropped.
func (p *Peer) Send(pieces ...string) {
	p.sim.t.Helper()
	for _, piece := range pieces {
		p.sim.act(func() { _, _ = p.socket.Write([]byte(piece)) })
	}
}

// Trickle is Send, one byte at a time.
func (p *Peer) Trickle(data string) {
	p.sim.t.Helper()
	for i := range len(data) {
		p.Send(data[i : i+1])
	}
}

// Received takes all the output that has arrived.
func (p *Peer) Received() string {
	p.sim.t.Helper()
	p.sim.Settle()
	return string(p.unread.Next(p.unread.Len()))
}

// Expect takes the next len(want) bytes of output, and fails the test unless they
// are want. It waits for them as [Sim.Await] does.
func (p *Peer) Expect(want string) {
	p.sim.t.Helper()
	var got []byte
	p.sim.await(func() bool {
		got = append(got, p.unread.Next(len(want)-len(got))...)
		return len(got) == len(want) || p.end != nil || !strings.HasPrefix(want, string(got))
	})
	if string(got) != want {
		p.sim.t.Fatalf("reactortest: received %.200q (%d bytes), want %.200q (%d bytes)", got, len(got), want, len(want))
	}
}

// Stall stops the peer from taking output. The connection's socket holds 64 KiB
// more, and the rest queues up.
func (p *Peer) Stall() { p.sim.t.Helper(); p.sim.act(p.socket.Stall) }

// Resume undoes Stall.
func (p *Peer) Resume() { p.sim.t.Helper(); p.sim.act(p.socket.Resume) }

// CloseWrite ends the peer's stream, which leads to OnEOF. It goes on reading.
func (p *Peer) CloseWrite() { p.sim.t.Helper(); p.sim.act(p.socket.CloseWrite) }

// Reset breaks the connection, as a peer that crashes does.
func (p *Peer) Reset() { p.sim.t.Helper(); p.sim.act(p.socket.Reset) }

// EOF reports whether the output has come to an orderly end, by Close or CloseWrite.
func (p *Peer) EOF() bool {
	p.sim.t.Helper()
	p.sim.Settle()
	return errors.Is(p.end, io.EOF)
}

// Closed reports whether the handler has had OnClose. After Close, that takes the
// peer's CloseWrite or a second on the clock.
func (p *Peer) Closed() bool {
	p.sim.t.Helper()
	p.sim.Settle()
	return p.closed || p.socket.Released()
}

// Conn returns the handler's end of a connection made by [Sim.Accept], [Sim.Dial] or
// [Sim.Connect], or adopted from [Sim.Pipe]. It fails the test if the loop has not taken it.
func (p *Peer) Conn() *reactor.Conn {
	p.sim.t.Helper()
	if p.conn == nil {
		p.sim.Settle()
	}
	if p.inBacklog {
		p.sim.t.Fatalf("reactortest: the listener has not accepted the connection; is it paused, full or closed?")
	}
	if p.conn == nil {
		p.sim.t.Fatalf("reactortest: only the code that dialled a Server has its Conn, and a Pipe has none until it is adopted")
	}
	return p.conn
}

// Err returns the error that the handler of Conn got in OnClose. It fails the test
// if the connection is not closed yet.
func (p *Peer) Err() error {
	p.sim.t.Helper()
	p.Conn()
	if !p.Closed() {
		p.sim.t.Fatalf("reactortest: the connection is not closed yet; after Close, that takes Peer.CloseWrite or a second on the clock")
	}
	return p.err
}
