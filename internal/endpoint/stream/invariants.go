package stream

import (
	"fmt"

	"github.com/ringloop/ringloop/internal/selector"
)

// checkInvariants states what holds after every flush. It runs in -race builds and on
// simulated loops.
func (c *Conn) checkInvariants() {
	c.require(c.closed() == c.entry.Closed(), "the phase and the registry agree on being closed")
	c.require(!c.closingOrLater() || c.refusesWrites(), "a closing connection refuses writes")
	c.require(c.sent <= c.written, "only what was written is sent")
	c.require(!c.flushing && c.offering == notOffering, "no callback is under way")
	if c.closed() {
		return // The rest is left as it was, and completions no longer arrive.
	}

	c.require(c.phase > phaseOpen || c.opened == (c.phase == phaseOpen), "OnOpen makes a connection open")
	c.require(c.phase != phaseStarting || c.handshaking(), "only a handshake delays OnOpen")

	c.require(!c.handshaking() || !c.stage().transparent() || c.InPreface(), "a handshake belongs to a stage")
	c.require(!c.pausedBy(pausedByOutput) || c.drain == unwritable && c.output != outputFailed, "output pauses input only while it can drain")
	c.require(!c.pausedBy(pausedByOutput) || c.pauseWhenUnwritable, "output pauses input only if that is the policy")
	c.require(c.pausedBy(pausedByJobs) == (c.unansweredJobs() >= c.site.MaxOffloads), "jobs pause input at MaxOffloads")

	c.require(c.input != inputEndPending || c.entry.InFlight(selector.Send), "the end of the input waits only for a send")
	c.require(c.input != inputEOFDelivered || !c.inputCut && (c.in.Len() == 0 || c.detaching()), "OnEOF follows whole input, and takes the rest of it")
	c.require(!c.inputCut || c.output == outputFailed, "what cuts the input fails the output")

	c.require(c.output != outputEnded || c.Queued() == 0 && !c.entry.InFlight(selector.Send), "FIN follows all output")
	c.require(c.output != outputFailed || c.endError() != nil, "a failure has a cause")
	c.require(!c.stage().transparent() || c.queued() == c.out.Len()+c.fileBytes(), "unsent output is in the queue or in a file")
	c.require(!c.pollsPeer() || c.entry.InFlight(selector.Poll), "failurePoll describes a poll in flight")
	c.require(!c.pausedBy(pausedByRelay) || c.Relayed(), "only a relay pauses for another connection")
}

// require panics, which is reported and aborts the connection as a handler's panic does.
func (c *Conn) require(holds bool, invariant string) {
	if !holds {
		panic(fmt.Sprintf("ringloop: bug: expected that %s, in state %+v", invariant, c.state))
	}
}

func (c *Conn) fileBytes() (n int) {
	for _, file := range c.queuedFiles() {
		n += int(file.left)
	}
	return n
}
