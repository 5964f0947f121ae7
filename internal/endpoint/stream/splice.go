package stream

import (
	"time"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/timer"
)

// A flow that splices has no receive. It polls for input, and moves that to the other socket
// through the loop's one pipe. What the socket does not take is queued like any output, so no
// connection ever holds the pipe. Whatever else happens, the end of the stream included, sends
// the flow back to receiving, and is dealt with there.

const (
	// bulkPiece is the size from which a splice and its poll cost less than two copies.
	bulkPiece = 16 << 10
	// Changing over costs a cancellation, so it takes this many pieces in a row.
	spliceAfter = 3
	copyAfter   = 16
	// spliceIdle is how long a flow keeps the pipe open without using it, give or take as much.
	spliceIdle = time.Second
)

// splicer is the part of a Flow that chooses between splicing and copying.
type splicer struct {
	maySplice bool
	splicing  bool
	spliced   bool // Since idleTimer was set.
	streak    int8 // Pieces in a row that the other way would suit better.
	limit     int  // Of the next splice. It shrinks for a full socket, since the rest is copied.
	idleTimer *timer.Timer
}

// sharedPipe is a loop's pipe, which is open while any flow is splicing.
type sharedPipe struct {
	selector.Pipe
	users int
}

func (p *sharedPipe) acquire(system selector.Streams) bool {
	if p.users == 0 {
		pipe, err := system.NewPipe()
		if err != nil {
			return false
		}
		p.Pipe = pipe
	}
	p.users++
	return true
}

func (p *sharedPipe) release() {
	p.users--
	if p.users == 0 {
		_ = p.Close() // Linux frees the descriptors whatever close returns.
		p.Pipe = nil
	}
}

// AllowSplicing lets input bypass the Events, unless either connection has TLS.
func (f *Flow) AllowSplicing() { f.maySplice = true }

// canSplice reports whether the flow is in the plain state that splicing needs.
func (f *Flow) canSplice() bool {
	from, to := f.from, f.to
	return f.maySplice && from.stage().transparent() && to.stage().transparent() && !to.refusesWrites() &&
		from.phase == phaseOpen && from.input == inputOpen && from.output != outputFailed &&
		!from.pausedBy(^pausedByRelay) && from.failurePoll != hungUp && from.nextFile() == nil
}

func (f *Flow) noteCopied(n int) {
	switch {
	case f.splicing: // The receive has yet to end.
	case n < bulkPiece:
		f.streak = 0
	case f.streak+1 < spliceAfter:
		f.streak++
	default:
		f.streak = 0
		f.startSplicing()
	}
}

func (f *Flow) startSplicing() {
	if c := f.from; f.canSplice() && c.site.pipe.acquire(c.site.system) {
		f.splicing, f.limit = true, selector.MaxSplice/2
		f.stopUnlessUsed()
	}
}

func (f *Flow) stopUnlessUsed() {
	f.spliced = false
	f.idleTimer = f.from.AfterFunc(spliceIdle, func() {
		if f.spliced {
			f.stopUnlessUsed()
		} else {
			f.stopSplicing()
		}
	})
}

func (f *Flow) stopSplicing() {
	if f.splicing {
		f.splicing, f.streak = false, 0
		f.idleTimer.Stop()
		f.from.site.pipe.release()
		f.from.needFlush()
	}
}

// splices reports whether awaitSplice is to take the place of the connection's receive.
func (c *Conn) splices() bool {
	f := c.flow()
	if f == nil || !f.splicing {
		return false
	}
	if !f.canSplice() {
		f.stopSplicing()
	}
	return f.splicing
}

// awaitSplice polls for input, once all that was received has been passed on.
func (c *Conn) awaitSplice() {
	c.entry.Cancel(selector.Receive)
	switch {
	case c.entry.InFlight(selector.Receive):
	case c.pausedBy(pausedByRelay) || c.in.Len() > 0:
		c.pollForFailure()
	case c.failurePoll == pollsForFailure:
		c.entry.Cancel(selector.Poll)
	default:
		c.startPoll(selector.Readable, pollsForInput)
	}
}

// inputReady takes the result of that poll.
func (f *Flow) inputReady() {
	switch from, to := f.from, f.to; {
	case !from.splices() || f.paused() || from.in.Len() > 0:
	case to.sent < f.end:
		f.pause()
	case to.queued() > 0: // Somebody else writes too, and may never leave the queue empty.
		f.stopSplicing()
	default:
		f.splice()
	}
}

func (f *Flow) splice() {
	from, to := f.from, f.to
	from.keepNonblocking()
	to.keepNonblocking()
	s := from.site.pipe.Splice(to.entry.FD(), from.entry.FD(), min(f.limit, to.site.MaxOutput))
	taken := s.Sent + len(s.Rest)
	if taken > 0 {
		from.site.bytesRead += uint64(taken)
		from.watchdog.noteInput()
	}
	if s.Sent > 0 {
		to.noteSentDirectly(s.Sent, s.Sent)
		f.notePassed(int64(s.Sent))
	}
	if s.WriteErr != nil {
		to.socketFailed(s.WriteErr)
	}
	if len(s.Rest) > 0 {
		f.write(s.Rest)
	}
	if s.ReadErr != nil {
		from.socketFailed(s.ReadErr)
	}
	f.noteSpliced(s.Sent, taken)
}

func (f *Flow) noteSpliced(sent, taken int) {
	f.spliced = true
	if sent < taken {
		f.limit = max(f.limit/2, bulkPiece)
	} else if taken >= f.limit {
		f.limit = min(f.limit+f.limit/4, selector.MaxSplice)
	}
	f.streak++
	if sent >= bulkPiece/2 {
		f.streak = 0
	}
	if taken == 0 || f.streak >= copyAfter {
		f.stopSplicing()
	}
}
