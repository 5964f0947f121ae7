package stream

import (
	"os"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/selector"
)

// unixGracePeriod is how long a connection outlives a Unix peer that closed in good
// order. Such a peer often expects no answer, and its last request still needs doing.
const unixGracePeriod = time.Second

// pollForFailure notices a dead peer while no receive would (C29). Once begun the poll
// stays, which costs a relay less than a new one for each pause.
func (c *Conn) pollForFailure() {
	switch {
	case c.closingOrLater() || c.input == inputEndPending || c.inGracePeriod:
	case c.failurePoll == hungUp:
		c.startUnixGracePeriod()
	case !c.sendsFile():
		c.startPoll(selector.Failed, pollsForFailure)
	}
}

// startPoll does nothing while another is in flight.
func (c *Conn) startPoll(want selector.Events, purpose failurePoll) {
	if c.entry.InFlight(selector.Poll) {
		return
	}
	c.entry.Poll(want)
	if c.entry.InFlight(selector.Poll) { // Nothing starts during a rebuild.
		c.failurePoll = purpose
	}
}

// pollEnded takes the result of such a poll, or of a file's poll for room.
func (c *Conn) pollEnded(errno syscall.Errno) {
	purpose := c.failurePoll
	if c.pollsPeer() {
		c.failurePoll = notPolling
	}
	c.needFlush()
	switch {
	case errno == syscall.ECANCELED:
	case errno != 0:
		c.Abort(os.NewSyscallError("poll", errno))
	case purpose == pollsForInput:
		c.flow().inputReady()
	case purpose == pollsForFailure:
		c.failurePoll = hungUp
		if err := c.site.system.TakeError(c.entry.FD()); err != nil {
			c.socketFailed(err)
		}
	}
}

// startUnixGracePeriod is for a hang-up without an error, which is how a Unix peer closes.
// Its input is whole, so a pause goes on, and so does work that is being answered.
func (c *Conn) startUnixGracePeriod() {
	onlyPaused := c.input != inputEOFDelivered && c.unansweredJobs() == 0
	if c.entry.Kind() != selector.Unix || c.output >= outputEnded || onlyPaused {
		return
	}
	c.inGracePeriod = true
	jobs := &c.ensureExtras().jobs
	answered := jobs.answered
	c.AfterFunc(unixGracePeriod, func() {
		c.inGracePeriod = false
		c.needFlush()
		switch {
		case c.output == outputFailed || jobs.answered != answered:
		case c.Queued() > 0 || jobs.unanswered > 0:
			c.failOutput(errBrokenPipe)
		default:
			_ = c.Close()
		}
	})
}
