//go:build linux

package load

import (
	"fmt"
	"time"
)

// audience is the subscribers of a broadcast. The last of them also publishes.
type audience struct {
	all     []*stream
	waiting []int // How many have yet to receive each message in flight, by its number modulo Pipeline.
}

// subscriber counts each message that it receives as a request.
type subscriber struct {
	*stream
	audience *audience
}

func (a *audience) add(p place) client {
	if a.waiting == nil {
		a.waiting = make([]int, p.cfg.Pipeline)
	}
	c := newStream(p, subscription{})
	a.all = append(a.all, c)
	return subscriber{c, a}
}

// send publishes n messages.
func (s subscriber) send(n int, since time.Duration) error {
	all := s.audience.all
	others, publisher := all[:len(all)-1], all[len(all)-1]
	for i := range int64(n) {
		*s.audience.waitingFor(publisher.sent + i) = len(all)
	}
	for _, c := range others {
		c.expect(n, since)
	}
	return publisher.send(n, since)
}

// serve finds room for a message once the slowest subscriber has an earlier one.
func (s subscriber) serve(events uint32) (room int, err error) {
	got, err := s.stream.serve(events)
	for message := s.recorded - int64(got); message < s.recorded; message++ {
		waiting := s.audience.waitingFor(message)
		*waiting--
		if *waiting == 0 {
			room++
		}
	}
	return room, err
}

func (a *audience) waitingFor(message int64) *int { return &a.waiting[message%int64(len(a.waiting))] }

// subscription is an echo of one text to every client, after a byte that says it has subscribed.
type subscription struct{ echo }

func (subscription) greet(c *stream) error {
	if _, err := c.wire.Read(c.buffer[:1]); err != nil {
		return fmt.Errorf("waiting for the byte that greets a subscriber: %w", err)
	}
	return nil
}
