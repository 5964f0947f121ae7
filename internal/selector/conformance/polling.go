package conformance

import (
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

const either = selector.Readable | selector.Writable

// expectReady waits for the Poll in flight.
func (e *end) expectReady(want selector.Events) {
	e.r.t.Helper()
	c := e.finish(selector.Poll)
	e.r.Zero(c.Errno)
	e.r.Equal(want, selector.Events(c.N))
}

// polled is pair, for a descriptor that is only polled.
func (r *rig) polled() (near *end, far int) {
	far = r.dial(r.address)
	return r.attach(r.acceptNow(r.listener), r.pollAs), far
}

// asStreams repeats scenarios with streams in place of Polled descriptors, since a
// selector may wait for the two in different ways.
func asStreams(scenarios map[string]func(*rig)) map[string]func(*rig) {
	again := make(map[string]func(*rig))
	for name, scenario := range scenarios {
		again[name+"AsAStream"] = func(r *rig) {
			r.pollAs = r.kind
			scenario(r)
		}
	}
	return again
}

var polling = map[string]func(*rig){
	// C27
	"PollIsLevelTriggered": func(r *rig) {
		near, far := r.polled()
		for range 2 {
			near.poll(selector.Readable)
			r.quiet()
			said := r.say(far, "ready")
			for range 3 {
				near.expectReady(selector.Readable)
				r.quiet()
				near.poll(selector.Readable)
			}
			near.expectReady(selector.Readable)
			r.hear(near.fd, said) // Behind the selector's back.
		}
	},

	"PollReportsOnlyWhatIsAskedAndReady": func(r *rig) {
		near, far := r.polled()
		near.poll(either)
		near.expectReady(selector.Writable)
		near.poll(selector.Readable)
		r.say(far, "ready")
		near.expectReady(selector.Readable)
		near.poll(selector.Writable)
		near.expectReady(selector.Writable)
		near.poll(either)
		near.expectReady(either)
	},

	"EndOfStreamIsReadable": func(r *rig) {
		near, far := r.polled()
		near.poll(selector.Readable)
		r.quiet()
		r.NoError(r.CloseWrite(far))
		near.expectReady(selector.Readable)
	},

	"FailedDescriptorIsReadyForEverything": func(r *rig) {
		near, far := r.polled()
		near.poll(selector.Readable)
		r.reset(near, far)
		near.expectReady(selector.Readable)
		near.poll(either)
		near.expectReady(either)
	},

	// C29
	"PollForFailureSleepsThroughAllElse": func(r *rig) {
		near, far := r.pair()
		r.say(far, "ready")
		near.poll(selector.Failed)
		r.quiet()
		r.NoError(r.CloseWrite(far))
		r.quiet()
		near.send([]byte("beside it"))
		near.finish(selector.Send)
		r.quiet()
		r.NoError(r.TakeError(near.fd))
		r.close(far) // With input unread, which both kinds of socket answer with a reset.
		near.expectReady(selector.Failed)
		r.Error(r.TakeError(near.fd))
		r.NoError(r.TakeError(near.fd))
		near.receive()
		near.expect([]byte("ready"))
	},

	// C29
	"PollForFailureOutlastsAReceive": func(r *rig) {
		near, far := r.pair()
		near.receive()
		near.poll(selector.Failed)
		r.quiet()
		near.cancel(selector.Receive)
		near.finish(selector.Receive)
		r.quiet()
		r.reset(near, far)
		near.expectReady(selector.Failed)
	},

	// C28: a receive in the kernel can take the error before the loop has its completion.
	"CloseWriteAfterATakenResetFailsAsAWriteDoes": func(r *rig) {
		near, far := r.pair()
		near.poll(selector.Failed)
		r.reset(near, far)
		near.expectReady(selector.Failed)
		r.Error(r.TakeError(near.fd))
		if err := r.CloseWrite(near.fd); err != nil { // On a Unix socket it succeeds.
			r.ErrorIs(err, syscall.EPIPE)
		}
	},

	"PollWaitsForRoomThatWriteUsedUp": func(r *rig) {
		for _, halfClosed := range []bool{false, true} {
			near, far := r.pair()
			near.receive()
			if halfClosed {
				r.NoError(r.CloseWrite(far))
				near.finish(selector.Receive)
			}
			block, rounds := noise(1, 256<<10), 0
			r.work("a Poll stays in flight", func() bool {
				for len(r.offer(near.fd, block)) == 0 {
					continue
				}
				near.poll(selector.Writable)
				for range 10 {
					r.turn(0)
				}
				rounds++
				r.Less(rounds, 1000, "Poll finds a full socket writable")
				return near.busy(selector.Poll)
			})
			r.work("the Poll completes", func() bool { r.take(far, nil); return !near.busy(selector.Poll) })
			near.expectReady(selector.Writable)
		}
	},

	"ReadinessThatNobodyPollsForIsSleptThrough": func(r *rig) {
		near, far := r.polled()
		near.poll(selector.Readable)
		r.reset(near, far)
		near.expectReady(selector.Readable)
		r.quiet()
		near.poll(selector.Readable)
		near.expectReady(selector.Readable)
	},

	// C22
	"ConnectEndsWithAPoll": func(r *rig) {
		near := r.attach(r.socket(r.address), r.kind)
		r.CheckFlags(near.fd)
		r.NoError(r.Connect(near.fd, r.address))
		near.poll(selector.Writable)
		near.expectReady(selector.Writable)
		r.NoError(r.Connected(near.fd))
		near.receive()
		far := r.acceptNow(r.listener)
		near.expect(r.say(far, "welcome"))
		r.quiet()
	},

	"IdleOperationsEndWhenCancelled": func(r *rig) {
		for _, started := range []bool{false, true} {
			near, _ := r.pair()
			l, _ := r.acceptor()
			near.receive()
			near.poll(selector.Readable)
			l.poll(selector.Readable)
			if started {
				r.quiet()
			}
			near.cancel(selector.Poll)
			r.Equal(syscall.ECANCELED, near.finish(selector.Poll).Errno)
			r.True(near.busy(selector.Receive), "Cancel hit another operation")
			r.settle()
			r.Equal(syscall.ECANCELED, near.final[selector.Receive].Errno)
			r.Equal(syscall.ECANCELED, l.final[selector.Poll].Errno)
		}
	},
}
