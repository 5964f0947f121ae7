package stream

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/tlsio"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/timer"
)

// handshake is the first part of a tlsStage's life. It waits for the peer's first record,
// then for a place in its handshakeQueue, and then runs on a goroutine.
type handshake struct {
	c     *Conn
	stage *tlsStage
	then  func() // From StartTLS.

	timeout *timer.Timer
	due     time.Duration // On the attentive clock, as since is.
	since   time.Duration // When it was queued or started, or last sent the peer something to answer.

	place *list.Element      // In one of the queue's lists, once it can start.
	stop  context.CancelFunc // Set once it has a goroutine.
}

func newHandshake(s *tlsStage, then func()) *handshake {
	c := s.c
	h := &handshake{c: c, stage: s, then: then, due: after(c.site.core.AttentiveNow(), c.site.HandshakeTimeout)}
	h.timeout = c.AfterFunc(c.site.HandshakeTimeout, h.checkTimeout)
	return h
}

func (h *handshake) started() bool { return h.stop != nil }

// wanted reports whether the connection still has a use for the result.
func (h *handshake) wanted() bool { return !h.c.closed() && h.c.stage() == h.stage }

func (h *handshake) queue() *handshakeQueue {
	if h.c.site.Dialled {
		return &h.c.site.dialledHandshakes
	}
	return &h.c.site.acceptedHandshakes
}

// feed gives the handshake p, after whatever the handler left unused. That came
// in clear, and must never be delivered as if it had been protected (C26).
func (h *handshake) feed(p []byte) {
	c := h.c
	h.stage.session.Feed(c.in.Bytes())
	c.in.Release(&c.site.pool)
	h.stage.session.Feed(p)
}

func (s *tlsStage) handshakeBacklog() int { return s.session.Unread() }

func (s *tlsStage) continueHandshake() {
	if s.c.closed() {
		return
	}
	h, ended := s.handshake, s.c.input >= inputEnded
	h.feed(nil)
	if ended {
		s.session.End()
	}
	if h.place == nil && s.session.CanStart() {
		h.queue().add(h)
	}
	if ended && !h.started() { // It need not wait for a place to find that out.
		h.fail(tlsio.ErrCut)
	}
}

// abandonHandshake takes a closing connection back to clear if no output waits for its
// handshake, which a silent peer could otherwise keep open until the timeout (C26).
func (s *tlsStage) abandonHandshake() {
	c := s.c
	if c.sent+int64(c.Queued()) > s.clearUntil || s.ciphertext.Len() > 0 {
		return
	}
	s.handshake.cancel()
	c.extras.stage = nil
	c.pauses &^= pausedByHandshake
}

// cancel ends a handshake that is no longer wanted. One that has a goroutine
// keeps its place until that returns.
func (h *handshake) cancel() {
	h.timeout.Stop()
	if h.started() {
		h.stop()
		h.stage.session.End()
	} else if h.place != nil {
		h.queue().waiting.Remove(h.place)
	}
}

// start is called by the queue. The time spent waiting in it does not count.
func (h *handshake) start(now time.Duration) {
	h.due = after(now, max(h.due-h.since, 1))
	h.since = now
	h.timeout.Reset(h.due - now)

	core := h.c.site.core
	ctx, stop := context.WithCancel(context.Background())
	h.stop = stop
	go func() {
		err := errors.New("a tls.Config hook called runtime.Goexit")
		defer func() {
			if v := recover(); v != nil {
				err = executor.NewPanicError(v)
			}
			core.Post(func() { h.c.Guard(func() { h.finish(err) }) })
		}()
		err = h.stage.session.Handshake(ctx)
	}()
}

// NeedsLoop implements [tlsio.Owner]. It overtakes tasks, since a backlog of those must
// not use up the peer's time.
func (s *tlsStage) NeedsLoop() {
	s.c.site.core.PostUrgent(func() {
		if h := s.handshake; h != nil && h.wanted() && s.session.Collect() {
			h.since = s.c.site.core.AttentiveNow()
		}
		s.c.needFlush()
	})
}

func (h *handshake) checkTimeout() {
	c := h.c
	switch left := h.due - c.site.core.AttentiveNow(); {
	case h.place != nil && !h.started(): // It waits for a place, and start will set the timer.
	case left > 0:
		h.timeout.Reset(left)
	default:
		c.Abort(fmt.Errorf("%w: not done after %v: %w", ErrHandshake, c.site.HandshakeTimeout, os.ErrDeadlineExceeded))
	}
}

// finish takes the goroutine's result.
func (h *handshake) finish(err error) {
	c := h.c
	h.stage.handshake = nil
	h.stop()
	h.timeout.Stop()
	h.queue().remove(h)
	if !h.wanted() {
		return
	}
	h.stage.session.Collect()
	if err != nil {
		h.fail(err)
		return
	}
	h.stage.session.Establish()
	c.pauses &^= pausedByHandshake
	c.needFlush()
	if c.phase == phaseStarting {
		c.open()
	}
	if h.then != nil && c.opened && !c.closingOrLater() {
		h.then()
	}
	h.stage.decrypt()
}

func (h *handshake) fail(err error) {
	c := h.c
	if c.output == outputFailed && errors.Is(err, io.ErrUnexpectedEOF) {
		err = c.endError() // The reset is why the input ended.
	}
	h.stage.sendAlert()
	c.closeSocket(fmt.Errorf("%w: %w", ErrHandshake, err))
}

// blameHandshake adds ErrHandshake to a socket error that ended the connection during one.
func (c *Conn) blameHandshake() {
	err := c.endError()
	if _, fromSocket := errors.AsType[*os.SyscallError](err); fromSocket && !errors.Is(err, ErrHandshake) {
		c.setEndError(fmt.Errorf("%w: %w", ErrHandshake, err))
	}
}
