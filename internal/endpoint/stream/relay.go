package stream

import (
	"cmp"
	"errors"
	"fmt"
	"net"
)

// A relay is two flows, one each way (C38). Input that is copied reaches a flow through the
// connection's Events, like any other, so that layers see it. splice.go has the shorter way.

var (
	errRelayed  = errors.New("the connection is in a relay")
	errRelayCut = fmt.Errorf("closed before its peer had finished: %w", net.ErrClosed)
)

// Flow passes the input of one connection to the output of another.
type Flow struct {
	from, to *Conn
	back     *Flow // The other way.

	passed int64 // Bytes that to has taken.
	end    int64 // The position in to's output that follows the last of them.

	splicer

	whole bool  // from's peer has finished, and none of its input was dropped.
	cut   error // Why from has ended without that. to is reset once its output is sent.
	lost  error // Why to has refused some input.
}

// RelayRefusal returns why the connection cannot join a relay, or nil. One that has failed
// can, since its input is still to be delivered.
func (c *Conn) RelayRefusal() error {
	switch {
	case c.discardsInput():
		return net.ErrClosed
	case !c.opened:
		return errNotOpen
	case c.Relayed():
		return errRelayed
	case c.refusesWrites() && c.output != outputFailed:
		return errWriteClosed
	}
	return nil
}

// Relayed reports whether the connection has joined a relay.
func (c *Conn) Relayed() bool { return c.flow() != nil }

// flow returns the Flow of the connection's input, or nil.
func (c *Conn) flow() *Flow {
	if c.extras == nil {
		return nil
	}
	return c.extras.flow
}

// Join returns the flows from a and from b, neither of which has a RelayRefusal. The Events
// of each connection must call its flow's Pass, Finish and Ended from now on.
func Join(a, b *Conn) (fromA, fromB *Flow) {
	flows := &[2]Flow{{from: a, to: b}, {from: b, to: a}}
	for i := range flows {
		f := &flows[i]
		f.back, f.from.ensureExtras().flow = &flows[1-i], f
		f.from.SetPauseWhenUnwritable(false) // A peer that is slow to read may still send.
		f.from.ResumeRead()
	}
	for i := range flows {
		if f := &flows[i]; f.from.input == inputEOFDelivered {
			f.Finish(f.from.in.Bytes()) // It is empty unless OnEOF is under way.
		}
	}
	return &flows[0], &flows[1]
}

// Pass takes as much input as the other connection has room for.
func (f *Flow) Pass(in []byte) (used int) {
	to := f.to
	if to.refusesWrites() || f.from.holdsLastInput() {
		f.write(in)
		return len(in)
	}
	used = max(min(len(in), to.site.MaxOutput-to.outputInMemory()), 0)
	f.write(in[:used])
	if used < len(in) || to.drain == unwritable {
		f.pause()
	}
	f.noteCopied(len(in))
	return used
}

// holdsLastInput reports whether the connection has failed, and has nothing more to receive.
// A pause would then save no memory, and would lose that input (C28).
func (c *Conn) holdsLastInput() bool { return c.output == outputFailed && c.input >= inputEnded }

// write drops what can no longer leave. To hold it back could keep the peer from reading
// the rest of the other way.
func (f *Flow) write(p []byte) {
	switch to := f.to; {
	case len(p) == 0:
	case to.refusesWrites():
		if f.lost == nil {
			f.lost = to.writeRefusal()
		}
	default:
		before := to.written
		_ = to.write(p) // OnClose tells.
		f.notePassed(to.written - before)
	}
}

func (f *Flow) notePassed(n int64) {
	f.passed += n
	f.end = f.to.written
}

func (f *Flow) pause() {
	if !f.to.refusesWrites() {
		f.from.pauses |= pausedByRelay
	}
}

func (f *Flow) paused() bool { return f.from.pausedBy(pausedByRelay) }

// hasRoom reports whether a pause can end. A splice cannot go behind queued bytes.
func (f *Flow) hasRoom() bool {
	to := f.to
	if f.splicing {
		return to.sent >= f.end
	}
	return to.queued() < to.site.LowWater
}

// awaitsOutput reports whether f has something to do when more of its output is sent.
func (f *Flow) awaitsOutput() bool { return f.paused() || f.cut != nil }

// followOutput is part of each flush of the connection that f writes to.
func (f *Flow) followOutput() {
	switch to := f.to; {
	case f.cut != nil && to.Queued() == 0:
		to.Abort(f.cut)
	case f.paused() && (f.hasRoom() || to.refusesWrites()):
		f.from.resume(pausedByRelay)
	}
}

// Finish passes on the last of the input, and the end of the stream.
func (f *Flow) Finish(rest []byte) {
	f.whole = true
	f.write(rest)
	_ = f.to.CloseWrite() // It refuses only if that connection is ending.
}

// closing is told just before the connection that f reads is done with its socket.
func (f *Flow) closing(err error) {
	c := f.from
	f.stopSplicing()
	if err != nil && c.output == outputOpen { // Even a timeout must not send FIN in mid-stream.
		_ = c.site.system.ResetOnClose(c.entry.FD())
	}
}

// Ended passes on how the connection has ended, from its last callback. It returns err, or
// else what has kept the stream from getting through whole.
func (f *Flow) Ended(err error) error {
	to := f.to
	if f.whole {
		_ = to.Close()
		return cmp.Or(err, f.lost)
	}
	err = cmp.Or(err, errRelayCut)
	f.cut = fmt.Errorf("ringloop: the relay's other connection: %w", err)
	to.resume(pausedByRelay)
	to.ensureWatchdog()
	to.needCallbacks()
	return err
}

// awaitsReset reports whether only its queued output keeps a relay from resetting the connection.
func (c *Conn) awaitsReset() bool {
	f := c.flow()
	return f != nil && f.back.cut != nil
}

// Sent returns how much of the input has reached the kernel on the other side.
func (f *Flow) Sent() int64 { return max(f.passed-max(f.end-f.to.sent, 0), 0) }
