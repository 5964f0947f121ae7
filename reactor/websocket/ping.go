package websocket

import "github.com/ringloop/ringloop/reactor"

// maxWaitingPongs is how many pongs may join the output of an unwritable connection.
// Full: reading is held until the output drains, so that none is dropped.
const maxWaitingPongs = 512

var (
	// releasePongHold ends that hold.
	releasePongHold reactor.Key[func()]
	// progressWhenIdle is from the latest time that the peer was found silent.
	progressWhenIdle reactor.Key[progress]
)

// startPings gives OnIdle plain functions, since a closure would cost each connection memory.
func (c *Conn) startPings() {
	c.transport.SetTimeouts(c.terms.timeouts)
	switch {
	case c.terms.timeouts.ReadIdle == 0:
	case c.terms.client:
		c.transport.OnIdle(func(transport *reactor.Conn, times int) bool { return peerSilent(transport, times, true) })
	default:
		c.transport.OnIdle(func(transport *reactor.Conn, times int) bool { return peerSilent(transport, times, false) })
	}
}

// peerSilent pings the peer the first time. After that it keeps only a peer that cannot have
// answered, because it is still taking a backlog.
func peerSilent(transport *reactor.Conn, times int, masked bool) (keep bool) {
	before, now := progressWhenIdle.Get(transport), measureProgress(transport)
	if before.backlog || now.backlog {
		progressWhenIdle.Set(transport, now)
	}
	if times > 1 {
		return now.reducedBacklogOf(before)
	}
	_ = writeAndRelease(transport, newFrame(finalBit|opPing, nil, masked)) // OnClose tells.
	return true
}

func (c *Conn) answerPing(payload []byte) {
	_ = c.writeFrame(finalBit|opPong, payload) // OnClose tells.
	if c.transport.Writable() || c.waitingPongs == maxWaitingPongs {
		return
	}
	c.waitingPongs++
	if c.waitingPongs == maxWaitingPongs {
		releasePongHold.Set(c.transport, c.transport.HoldRead())
	}
}

func (c *Conn) forgetWaitingPongs() {
	if c.waitingPongs == maxWaitingPongs {
		releasePongHold.Get(c.transport)()
	}
	c.waitingPongs = 0
}
