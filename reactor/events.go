package reactor

import (
	"github.com/ringloop/ringloop/internal/endpoint/stream"
	"github.com/ringloop/ringloop/internal/endpoint/tlsio"
)

// events adapts a Conn and its Handler to [stream.Events]. A listener, a dial and Adopt embed it,
// to learn how their connections begin and end.
type events struct{ c *Conn }

func (e events) Addresses() tlsio.Addresses { return e.c }

func (events) Ready() bool       { return true }
func (e events) EOF(rest []byte) { e.c.outermost().OnEOF(e.c, rest) }
func (e events) Drained()        { e.c.outermost().OnDrain(e.c) }

func (e events) Opened() {
	e.c.outermost().OnOpen(e.c)
	if !e.c.reachedHandler() {
		_ = e.c.stream.Finish(errTurnedAway, stream.JobsOnly)
	}
}

func (e events) ShuttingDown() {
	e.c.CatchUp() // The handler is likely to close, which would drop messages on their way.
	e.c.outermost().OnShutdown(e.c)
}

func (e events) Data(in []byte) int {
	used := e.c.outermost().OnData(e.c, in)
	if used > 0 {
		e.c.mark = 0
	}
	return used
}

func (e events) Preface(step int, in []byte) (used int, done bool) {
	used, done = e.c.origin.hooks.prefaces[step](e.c, in)
	if used > 0 || done {
		e.c.mark = 0
	}
	return used, done
}

func (e events) Idle(times int) (keep bool) {
	n := e.c.notes.Load()
	return n != nil && n.onIdle != nil && n.onIdle(e.c, times)
}

func (e events) Failed(err error) {
	e.c.origin.leave()
	e.c.observeEnd(err)
}

func (e events) Ended(err error) {
	if end, ok := e.c.handler.(*relayEnd); ok {
		defer end.ended(err) // Even if a layer keeps OnClose from it, or panics.
	}
	e.c.origin.leave()
	e.c.observeEnd(err)
	e.c.UnsubscribeAll()
	e.c.outermost().OnClose(e.c, err)
}
