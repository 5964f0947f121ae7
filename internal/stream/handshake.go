package stream

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/timer"
)

const (
	// maxHandshakes bounds the goroutines of a venue. The rest wait their turn.
	maxHandshakes = 1024
	// patience is how long a client may keep its place from one that is waiting,
	// without answering what it was sent.
	patience = time.Second
)

// handshakes are those of one loop. The roles are kept apart, or a loop that dials
// itself could fill every place with clients that wait for a server.
type handshakes struct{ accepted, dialled venue }

// venue has lists of *secure, oldest first. Each is a connection, and leaves by its
// HandshakeTimeout at the latest.
type venue struct {
	running, waiting list.List
	review           *timer.Timer
}

func (s *secure) venue() *venue {
	if s.c.settings.Dialled {
		return &s.c.shared.handshakes.dialled
	}
	return &s.c.shared.handshakes.accepted
}

func (v *venue) admit(s *secure) {
	s.place = v.waiting.PushBack(s)
	v.fill()
}

// fill gives the free places to those that are waiting.
func (v *venue) fill() {
	for v.waiting.Len() > 0 {
		s := v.waiting.Front().Value.(*secure)
		core := s.c.shared.core
		if v.running.Len() >= maxHandshakes {
			if v.review == nil && !s.c.settings.Dialled { // A slow server is the user's own choice.
				v.review = core.AfterFunc(patience/4, func() { v.evictStalled(core.Now()) })
			}
			return
		}
		v.waiting.Remove(s.place)
		s.place, s.since = v.running.PushBack(s), core.Now()
		s.start()
	}
}

// evictStalled keeps clients that stop halfway from holding up the others.
func (v *venue) evictStalled(now time.Duration) {
	v.review = nil
	wanted := v.waiting.Len()
	for e := v.running.Front(); e != nil; e = e.Next() {
		if e.Value.(*secure).c.is(released) { // Its place is free once its goroutine has noticed.
			wanted--
		}
	}
	for e := v.running.Front(); e != nil && wanted > 0; e = e.Next() {
		if s := e.Value.(*secure); now-s.since >= patience && s.session.Waiting() {
			s.c.Abort(fmt.Errorf("%w: peer stalled while others waited: %w", ErrHandshake, os.ErrDeadlineExceeded))
			wanted--
		}
	}
	v.fill()
}

// withdraw ends the handshake of a released connection. One that has a goroutine
// keeps its place until that returns.
func (s *secure) withdraw() {
	if s.stop != nil {
		s.stop()
		s.session.End()
		s.c.shared.core.Woke()
	} else if s.place != nil {
		s.venue().waiting.Remove(s.place)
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
		if !s.c.entry.Closed() && s.session.Collect() {
			s.since = s.c.shared.core.Now()
		}
		s.c.touch()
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
	s.venue().running.Remove(h.place)
	s.venue().fill()
	if c.entry.Closed() {
		return
	}
	if s.session.Collect(); err != nil {
		if s.lost != nil && errors.Is(err, io.ErrUnexpectedEOF) {
			err = s.lost
		}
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
