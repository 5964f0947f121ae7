package stream

import (
	"fmt"
	"math"
	"os"
	"time"

	"github.com/ringloop/ringloop/internal/deadline"
)

// Timeouts end a connection that has gone quiet (C17). Zero turns one off.
type Timeouts struct {
	ReadIdle, WriteStall, Idle time.Duration
}

const (
	never = deadline.Never

	// closingSampleEvery is how often a closing connection is sampled. Two samples that
	// find everything acknowledged end it, within the second that C14 allows.
	closingSampleEvery = 400 * time.Millisecond

	// samplesPerTimeout is how often the kernel's send queue is sampled. A slow reader
	// takes from it for a long time before the socket has room for more.
	samplesPerTimeout = 4

	notSampled = -1
)

// watchdog enforces a connection's timeouts (C14, C17). Traffic only sets flags, which become
// time stamps at the end of the turn. Its place in the timeoutQueue is left alone, so it may
// come due early, and then it queues itself again. All times leave out the loop's stalls.
//
// It takes 80 bytes. The methods that traffic calls do nothing on a nil watchdog.
type watchdog struct {
	c        *Conn
	timeouts *Timeouts     // Shared, and never changed.
	due      time.Duration // Its key in the queue, or never if it is not there.

	lastInput, lastOutput time.Duration
	lastDelivery          time.Duration // When the peer was last seen to take from the kernel.
	stalledSince          time.Duration // The last progress while awaitsPeer.
	sampledAt             time.Duration
	unacknowledged        int32 // Bytes in the kernel's send queue at that time, or notSampled.
	index                 int32 // In the queue's heap.

	timesIdle uint16 // Calls of Events.Idle since the last input.

	dirty, hadInput, hadOutput bool // In this turn.
	awaitsPeer                 bool // Output is queued, or the connection is closing.
	delivering                 bool // The kernel may have output that the peer has yet to take.
}

var noTimeouts Timeouts

// SetTimeouts replaces the timeouts, which count from now.
func (c *Conn) SetTimeouts(t Timeouts) {
	if c.phase == phaseReleased || t == noTimeouts && c.watchdog == nil && c.opened {
		return
	}
	w := c.ensureWatchdog()
	w.timeouts = c.site.shareTimeouts(t)
	w.restartIdle()
	if !c.closingOrLater() {
		w.noteOutput()
	}
	c.needFlush()
}

// shareTimeouts returns a pointer to t's value.
func (s *Site) shareTimeouts(t Timeouts) *Timeouts {
	if t == s.Timeouts {
		return &s.Timeouts
	}
	return s.recentTimeouts.share(t)
}

// recentTimeouts has the latest values that a loop's handlers have set, newest first. A protocol
// moves its connections among a few. When it is full, a new value pushes the oldest out.
type recentTimeouts [16]*Timeouts

func (r *recentTimeouts) share(t Timeouts) *Timeouts {
	for _, known := range r {
		if known != nil && *known == t {
			return known
		}
	}
	copy(r[1:], r[:])
	r[0] = new(t)
	return r[0]
}

func (c *Conn) ensureWatchdog() *watchdog {
	if c.watchdog == nil {
		c.watchdog = &watchdog{c: c, timeouts: &noTimeouts, due: never, unacknowledged: notSampled}
	}
	return c.watchdog
}

func (w *watchdog) noteInput() {
	if w != nil {
		w.timesIdle = 0
		w.restartIdle()
	}
}

// restartIdle gives the peer its time afresh, without taking it for alive.
func (w *watchdog) restartIdle() {
	if w != nil {
		w.hadInput = true
		w.markDirty()
	}
}

func (w *watchdog) noteOutput() {
	if w != nil {
		w.hadOutput = true
		w.markDirty()
	}
}

// markDirty has the watchdog look at its connection when the turn ends.
func (w *watchdog) markDirty() {
	if w != nil && !w.dirty && w.c.phase != phaseReleased {
		w.dirty = true
		q := &w.c.site.timeouts
		q.dirty = append(q.dirty, w)
	}
}

// stamp turns this turn's flags into times.
func (w *watchdog) stamp(now time.Duration) {
	c := w.c
	if w.hadInput {
		w.lastInput = now
	}
	if w.hadOutput {
		w.lastOutput, w.stalledSince, w.delivering = now, now, true
	}
	awaitsPeer := (c.queued() > 0 || c.closingOrLater()) && c.output != outputFailed && !c.awaitsDisk()
	if awaitsPeer && !w.awaitsPeer {
		w.stalledSince, w.sampledAt, w.unacknowledged = now, now, notSampled
	}
	w.hadInput, w.hadOutput, w.awaitsPeer = false, false, awaitsPeer
}

// schedule makes sure that check is called by the earliest deadline.
func (w *watchdog) schedule() {
	next := min(w.readDeadline(), w.idleDeadline(), w.stallDeadline(), w.nextSample())
	if next < w.due && !w.c.closed() {
		w.c.site.timeouts.bringForward(w, next)
	}
}

// check ends the connection if a timeout has passed.
func (w *watchdog) check(now time.Duration) {
	c := w.c
	if c.closed() {
		return
	}
	w.stamp(now)
	quiet := now >= min(w.readDeadline(), w.idleDeadline())
	if quiet && c.inputWaits() {
		w.lastInput = now
	}
	acknowledged := false
	if quiet || now >= min(w.nextSample(), w.stallDeadline()) {
		acknowledged = w.sample(now)
	}
	switch {
	case acknowledged:
		c.closeSocket(c.endError())
	case now >= w.readDeadline():
		w.expireIdle(now, "nothing received", w.timeouts.ReadIdle)
	case now >= w.idleDeadline():
		w.expireIdle(now, "nothing received or sent", w.timeouts.Idle)
	case now >= w.stallDeadline() && w.onlyKernelSends(): // It goes on delivering after close(2).
		c.closeSocket(c.endError())
	case now >= w.stallDeadline():
		c.abortUnlessSent(timedOut("peer took no output", w.stallLimit()))
	default:
		w.schedule()
	}
}

func (w *watchdog) expireIdle(now time.Duration, what string, limit time.Duration) {
	if w.keptByHandler() {
		w.lastInput = now
		w.markDirty()
	} else {
		w.closeQuiet(now, what, limit)
	}
}

// keptByHandler asks whether an idle timeout should start again. A handler that closes has
// chosen its own ending.
func (w *watchdog) keptByHandler() (keep bool) {
	c := w.c
	w.timesIdle = min(w.timesIdle, math.MaxUint16-1) + 1
	c.Guard(func() { keep = c.events.Idle(int(w.timesIdle)) })
	return keep || c.discardsInput()
}

func (w *watchdog) onlyKernelSends() bool { return w.c.closingOrLater() && w.c.output == outputEnded }

// sample asks the kernel how much the peer has yet to take. It reports whether that was
// nothing, twice in a row, on a connection that waits for nothing else.
func (w *watchdog) sample(now time.Duration) (acknowledged bool) {
	last, n := w.unacknowledged, w.unacknowledged
	if queued, err := w.c.site.system.Unacknowledged(w.c.entry.FD()); err == nil {
		n = int32(queued) // The kernel's count is an int too.
	}
	delivered := n == 0 && w.onlyKernelSends()
	if n != last || delivered {
		w.stalledSince = now
	}
	if n != last && last > 0 {
		w.lastDelivery = now
	}
	w.unacknowledged, w.sampledAt, w.delivering = n, now, n > 0
	return delivered && last == 0
}

// closeQuiet resets the peer, unless that would destroy the tail of an answer. Output from
// the second half of the timeout may be any part of an answer, and FIN would make it look whole.
func (w *watchdog) closeQuiet(now time.Duration, what string, limit time.Duration) {
	c, err := w.c, timedOut(what, limit)
	answered := now-w.lastOutput > limit/2 && c.Queued() == 0 && c.unansweredJobs() == 0
	if w.delivering && answered && c.output != outputFailed {
		c.closeSocket(err)
	} else {
		c.abortUnlessSent(err)
	}
}

func timedOut(what string, limit time.Duration) error {
	return fmt.Errorf("ringloop: %s for %v: %w", what, limit, os.ErrDeadlineExceeded)
}

// idleSuspended reports whether the connection is quiet because it takes no input.
func (w *watchdog) idleSuspended() bool {
	c := w.c
	// Two peers that both stop reading would otherwise suspend each other's timeouts.
	heldUpByOther := c.pausedBy(pausedByRelay) && c.queued() == 0
	return c.pausedBy(pausedByUser|pausedByHolds|pausedByJobs) || c.discardsInput() || heldUpByOther
}

func (w *watchdog) readDeadline() time.Duration {
	if w.idleSuspended() || w.c.pausedBy(pausedByRelay) || w.c.input == inputEOFDelivered {
		return never
	}
	return after(w.lastInput, w.timeouts.ReadIdle)
}

func (w *watchdog) idleDeadline() time.Duration {
	if w.idleSuspended() || w.c.awaitsDisk() {
		return never
	}
	return after(max(w.lastInput, w.lastOutput, w.lastDelivery), w.timeouts.Idle)
}

func (w *watchdog) stallDeadline() time.Duration { return after(w.stalledSince, w.stallLimit()) }

func (w *watchdog) nextSample() time.Duration {
	every := w.stallLimit() / samplesPerTimeout
	if w.c.closingOrLater() {
		every = min(every, closingSampleEvery)
	}
	next := after(w.sampledAt, every)
	if w.delivering && !w.idleSuspended() {
		next = min(next, after(max(w.sampledAt, w.lastOutput), w.timeouts.Idle/samplesPerTimeout))
	}
	return next
}

// stallLimit is how long the peer may take no output, or zero for no limit.
func (w *watchdog) stallLimit() time.Duration {
	limit := w.timeouts.WriteStall
	switch closeLimit := w.c.site.CloseTimeout; {
	case !w.awaitsPeer:
		return 0
	case (w.c.closingOrLater() || w.c.awaitsDrain() || w.c.awaitsReset()) && (limit <= 0 || closeLimit < limit):
		return closeLimit
	}
	return limit
}

// after is [deadline.After] for a limit that zero turns off.
func after(t, limit time.Duration) time.Duration {
	if limit <= 0 {
		return never
	}
	return deadline.After(t, limit)
}
