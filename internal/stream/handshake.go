package stream

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/timer"
)

const (
	// maxHandshakes bounds a loop's handshake goroutines. The rest wait their turn.
	maxHandshakes = 1024
	// patience is how long a handshake may keep its place from one that is
	// waiting, when all it does itself is wait for its peer.
	patience = time.Second
)

// handshakes are those of one loop, as lists of *secure, oldest first. Each is a
// connection, and leaves by its HandshakeTimeout at the latest.
type handshakes struct {
	running, waiting list.List
	review           *timer.Timer
}

func (sh *Shared) admit(s *secure) {
	s.place = sh.handshakes.waiting.PushBack(s)
	sh.startHandshakes()
}

func (sh *Shared) startHandshakes() {
	h := &sh.handshakes
	for h.waiting.Len() > 0 && h.running.Len() < maxHandshakes {
		s := h.waiting.Remove(h.waiting.Front()).(*secure)
		s.place, s.started = h.running.PushBack(s), sh.core.Now()
		s.start()
	}
	if h.waiting.Len() > 0 && h.review == nil {
		h.review = sh.core.AfterFunc(patience/4, sh.evictStalled)
	}
}

// evictStalled keeps peers that stop halfway from holding up the others.
func (sh *Shared) evictStalled() {
	h := &sh.handshakes
	h.review = nil
	wanted, now := h.waiting.Len(), sh.core.Now()
	for e := h.running.Front(); e != nil && wanted > 0; e = e.Next() {
		if s := e.Value.(*secure); now-s.started >= patience && s.session.Waiting() {
			s.c.Abort(fmt.Errorf("%w: peer stalled while others waited: %w", ErrHandshake, os.ErrDeadlineExceeded))
			wanted--
		}
	}
	sh.startHandshakes()
}

// withdraw ends the handshake of a released connection. One that has a goroutine
// keeps its place until that returns.
func (sh *Shared) withdraw(s *secure) {
	if s.stop != nil {
		s.stop()
		s.session.End()
		sh.core.Woke()
	} else if s.place != nil {
		sh.handshakes.waiting.Remove(s.place)
	}
}

func (s *secure) start() {
	core := s.c.shared.core
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	core.Woke()
	go func() {
		err := errors.New("a tls.Config hook called runtime.Goexit")
		defer func() {
			if v := recover(); v != nil {
				err = executor.NewPanicError(v)
			}
			core.Post(func() { s.c.Guard(func() { s.finish(err) }) })
		}()
		err = s.session.Handshake(ctx)
	}()
}

// Stirred implements [tlsio.Owner].
func (s *secure) Stirred() {
	s.c.shared.core.Post(func() {
		if !s.c.entry.Closed() {
			s.session.Collect()
			s.c.touch()
		}
	})
}

func (s *secure) timedOut() {
	s.c.Abort(fmt.Errorf("%w: not done after %v: %w", ErrHandshake, s.c.settings.HandshakeTimeout, os.ErrDeadlineExceeded))
}

func (s *secure) finish(err error) {
	c, h := s.c, s.handshake
	s.handshake = nil
	h.stop()
	h.deadline.Stop()
	c.shared.handshakes.running.Remove(h.place)
	c.shared.startHandshakes()
	if c.entry.Closed() {
		return
	}
	if s.session.Collect(); err != nil {
		s.fail(fmt.Errorf("%w: %w", ErrHandshake, err))
		return
	}
	s.session.Establish()
	c.state &^= handshaking
	c.touch()
	if !c.is(opened) {
		c.open()
	} else if h.then != nil && !c.is(closing) {
		h.then()
	}
	c.decrypt()
}
