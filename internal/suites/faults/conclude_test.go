package faults

import (
	"errors"
	"io"
	"slices"
	"testing/synctest"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/tasks"
)

// conclude ends the schedule, and checks that everything is accounted for.
func (w *world) conclude() {
	w.calm = true
	w.stepper.Close()

	synctest.Wait()
	w.workerStepper.Close() // What it still has is answered on other goroutines.
	synctest.Wait()
	defer w.dismissPeers()

	if w.answersDue != 0 {
		w.fail("%d calls of Offload were never answered", w.answersDue) // C23
	}
	if _, err := w.loop.Terminated().Result(); errors.Is(err, tasks.ErrLoopDied) != w.died || err != nil && !w.died && !w.troubled {
		w.fail("the loop terminated with %v", err) // G11, G12
	}
	if err := w.Audit(); err != nil {
		w.fail("%v", err)
	}
	if n := w.loop.Stats().Buffered; n != 0 {
		w.fail("%d bytes of buffers are still counted", n)
	}
	if n := hook.Buffers(w.loop); n != 0 {
		w.fail("%d buffers were not given back", n)
	}
	if stats := w.loop.Stats(); stats.Connections != 0 || stats.QueuedOutput != 0 {
		w.fail("Stats ends with %d connections and %d bytes queued", stats.Connections, stats.QueuedOutput)
	}
	if w.tasksOwed < 0 || w.tasksOwed > 0 && !w.died {
		w.fail("%d accepted tasks did not run", w.tasksOwed) // G11
	}
	if i := slices.IndexFunc(w.futures, func(f interface{ IsDone() bool }) bool { return !f.IsDone() }); i >= 0 {
		w.fail("future %d, a %T, is still pending", i, w.futures[i])
	}
	for _, f := range w.rebuilds {
		_, err := f.Result()
		w.seen["rebuild "+outcome(err)] = true
	}

	for _, s := range w.sessions {
		if s.stalled && !s.peerGone {
			s.peerToggles()
		}
	}
	w.peersRead()
	for _, s := range w.sessions {
		s.conclude()
	}
	for _, s := range w.udpSessions {
		s.conclude()
	}
}

func (w *world) dismissPeers() {
	for _, s := range w.sessions {
		if s.secure != nil {
			s.secure.shake(false)
		}
	}
}

func outcome(err error) string {
	if err != nil {
		return "failed"
	}
	return "succeeded"
}

func (s *session) conclude() {
	if s.dial != nil {
		_, err := s.dial.Result()
		s.w.seen["dial "+outcome(err)] = true
		s.check((err == nil) == (s.conn != nil), "a dial succeeds just when it has called OnOpen (C22)")
	}
	if s.conn == nil {
		return
	}
	s.check(s.closed, "OnClose comes in the end (C1)")
	s.check(!s.senderWaits(), "the end of a connection releases its senders (C12)")
	s.check(s.callsRun == s.callsGiven, "an accepted Do runs (C12)")
	if s.peerGone {
		return
	}
	ended := errors.Is(s.peerSaw, io.EOF)
	s.check(s.peerSaw != nil, "the peer learns of the end (C14, C15)")
	s.check(!ended || s.direct.settled() && s.mail.settled(), "a stream that ends with FIN is whole (C10, C14)")
	if s.leftToKernel && ended {
		s.w.seen["the kernel finished a stream"] = true
	}
	abandoned := s.handshaking && s.direct.settled() && s.mail.settled() // C26
	s.check(s.err != nil || ended || s.broken() || abandoned || s.leftToKernel && s.talkedOn, "an orderly close delivers everything (C5, C14)")
	if ended && len(s.direct.pieces) > 0 {
		s.w.seen[map[bool]string{false: "whole stream delivered", true: "whole stream delivered over TLS"}[s.secure != nil]] = true
	}
}
