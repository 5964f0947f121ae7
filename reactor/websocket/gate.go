package websocket

import "sync/atomic"

// gate keeps the messages of Handles ahead of the close frame. The transport sends whatever
// a Handle has accepted, so that frame has to wait for the sends that are under way.
//
// Its low bits count those sends, and the bits above them are never cleared.
type gate struct{ state atomic.Uint32 }

const (
	gateUsed     = 1 << 29 // A send has entered, so a message may be on its way to the loop.
	gateRefusing = 1 << 30 // No more may enter.
	gateAwaited  = 1 << 31 // The close frame waits for the last to leave.
	gateSends    = gateUsed - 1
)

// enter reports whether a send may go ahead. If so, leave must follow.
func (g *gate) enter() bool {
	for {
		old := g.state.Load()
		if old&gateRefusing != 0 {
			return false
		}
		if g.state.CompareAndSwap(old, (old+1)|gateUsed) {
			return true
		}
	}
}

// leave reports whether the close frame was waiting for this send alone.
func (g *gate) leave() (awaited bool) {
	return g.state.Add(^uint32(0))&(gateAwaited|gateSends) == gateAwaited
}

func (g *gate) refuse() { g.state.Or(gateRefusing) }

// shut refuses further sends. If some are under way, the last to leave is told.
func (g *gate) shut() (used, busy bool) {
	old := g.state.Or(gateRefusing | gateAwaited)
	return old&gateUsed != 0, old&gateSends != 0
}
