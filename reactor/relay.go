package reactor

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	"github.com/ringloop/ringloop/internal/endpoint/stream"
)

// Relay joins two open connections of one loop, and must be called on that loop. From now on
// each is sent what the other receives, behind the output that it has queued. That starts with
// the input that its handler has not used, or OnEOF's rest if Relay is called there.
//
// A slow reader holds up its sender, and not the other direction. The end of one stream is
// passed on as by CloseWrite, and both connections close once both streams have ended. If one
// ends in any other way, the other is sent what had been read and is then reset, so that a cut
// stream never looks whole. To end a relay, abort either connection.
//
// Relay ends a PauseRead. The handlers hear only OnClose, while layers, timers and [Timeouts]
// go on as before. So a shutdown or [Listener.Drain] lets a relay run until its timeout, which
// resets it. SetHandler and StartTLS now abort the connection, and Detach refuses.
//
// Bulk data moves inside the kernel, unless there is TLS or a [Layer] has to see it.
//
// Unless it is nil, done is called on the loop after the second OnClose. It gets the bytes that
// reached the kernel each way, and nil only if both streams got through whole. After a failure
// the counts may lack a send that was under way.
//
// If Relay returns an error, nothing has changed and done is never called. That is [ErrConfig]
// for a pair that cannot be joined, and [net.ErrClosed] for a connection that is ending or has
// had CloseWrite.
func Relay(a, b *Conn, done func(aToB, bToA int64, err error)) error {
	if err := checkRelay(a, b); err != nil {
		return fmt.Errorf("ringloop: Relay: %w", err)
	}
	r := &relay{done: done, open: 2}
	fromA, fromB := stream.Join(&a.stream, &b.stream)
	r.ends[0].takeOver(r, a, fromA)
	r.ends[1].takeOver(r, b, fromB)
	return nil
}

func checkRelay(a, b *Conn) error {
	switch {
	case a == nil || b == nil:
		return badSetting(errors.New("a Conn is nil"))
	case a == b:
		return badSetting(errors.New("the same connection twice"))
	case a.Loop() != b.Loop():
		return badSetting(errors.New("the connections are on different loops; dial with Conn.Loop"))
	}
	for _, c := range [...]*Conn{a, b} {
		if err := c.own("Relay").RelayRefusal(); errors.Is(err, net.ErrClosed) {
			return err
		} else if err != nil {
			return badSetting(err)
		}
	}
	return nil
}

// relay collects the outcome of a Relay.
type relay struct {
	ends [2]relayEnd
	open int
	err  error
	done func(aToB, bToA int64, err error)
}

// relayEnd is the Handler of a connection in a relay.
type relayEnd struct {
	flow     *stream.Flow
	relay    *relay
	previous Handler
}

func (e *relayEnd) takeOver(r *relay, c *Conn, flow *stream.Flow) {
	*e = relayEnd{flow: flow, relay: r, previous: c.handler}
	c.replaceHandler(e)
	if c.origin.hooks.layers == nil {
		flow.AllowSplicing()
	}
}

// OnOpen comes only if a Layer has called Relay ahead of it.
func (e *relayEnd) OnOpen(c *Conn) { e.previous.OnOpen(c) }

func (e *relayEnd) OnData(_ *Conn, in []byte) int { return e.flow.Pass(in) }
func (e *relayEnd) OnEOF(_ *Conn, rest []byte)    { e.flow.Finish(rest) }
func (*relayEnd) OnDrain(*Conn)                   {}

// OnShutdown goes on relaying, since only the peers know where their streams end.
func (*relayEnd) OnShutdown(*Conn) {}

func (e *relayEnd) OnClose(c *Conn, err error) { e.previous.OnClose(c, err) }

// ended follows OnClose.
func (e *relayEnd) ended(err error) {
	r := e.relay
	r.err = cmp.Or(r.err, e.flow.Ended(err))
	r.open--
	if r.open == 0 && r.done != nil {
		r.done(r.ends[0].flow.Sent(), r.ends[1].flow.Sent(), r.err)
	}
}
