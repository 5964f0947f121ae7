package reactor

import (
	"cmp"
	"slices"
)

// audience is a topic's subscribers on one loop. Publishers read only its loop, and
// the rest belongs to that loop.
type audience struct {
	topic   *Topic
	loop    *Loop
	members []*Conn
	parcels []*parcel // Those that some member may still be owed, in order.
	next    *audience // In its loop's queue, while it has parcels.

	// A lap visits the members from last to first. So if remove moves one, it is not missed.
	unvisited  int // How many members, from the first, the lap has yet to visit.
	lapParcels int // How many parcels there were when it began, or 0 between laps.
}

// subscriber is a connection's part in its topics.
type subscriber struct {
	subscriptions []subscription // Sorted by topic.
	excusedUntil  int64          // Output before this position does not count towards MaxQueued.
}

type subscription struct {
	audience *audience
	index    int    // In its members.
	served   uint64 // No bundle up to this number is owed.
}

func (c *Conn) subscriber() *subscriber {
	if n := c.notes.Load(); n != nil {
		return n.subscriber
	}
	return nil
}

// find returns where the subscription to t is, or would be.
func (s *subscriber) find(t *Topic) (i int, found bool) {
	return slices.BinarySearchFunc(s.subscriptions, t.id, func(sub subscription, id uint64) int {
		return cmp.Compare(sub.audience.topic.id, id)
	})
}

func (s *subscriber) subscriptionTo(t *Topic) *subscription {
	i, _ := s.find(t)
	return &s.subscriptions[i]
}

func (c *Conn) subscribe(t *Topic) {
	if lt := &c.Loop().topics; lt.loop == nil {
		lt.loop, lt.takeTurn = c.Loop(), lt.deliver
	}
	n := c.ensureNotes()
	if n.subscriber == nil {
		n.subscriber = new(subscriber)
	}
	if i, found := n.subscriber.find(t); !found {
		n.subscriber.subscriptions = slices.Insert(n.subscriber.subscriptions, i, t.add(c))
	}
}

// unsubscribe ends a range of c's subscriptions. It leaves the audiences and empties the
// inbox in one step, so c gets exactly the messages for which Publish counted it.
func (c *Conn) unsubscribe(from, to int) {
	s, lt := c.subscriber(), &c.Loop().topics
	lt.collect(func() {
		for _, sub := range s.subscriptions[from:to] {
			sub.audience.remove(sub.index)
		}
	})
	lt.serve(c)
	s.subscriptions = shrunk(slices.Delete(s.subscriptions, from, to))
	if len(s.subscriptions) == 0 {
		c.notes.Load().subscriber = nil
	}
}

func (t *Topic) add(c *Conn) subscription {
	t.group.mu.Lock()
	defer t.group.mu.Unlock()
	l := c.Loop()
	i := slices.IndexFunc(t.audiences, func(a *audience) bool { return a.loop == l })
	if i < 0 {
		i = len(t.audiences)
		t.audiences = append(t.audiences, &audience{topic: t, loop: l})
	}
	a := t.audiences[i]
	a.members = append(a.members, c)
	t.subscribers++
	t.group.open = nil
	return subscription{a, len(a.members) - 1, t.group.last}
}

// remove puts the last member in the place of member i. It needs the group's lock.
func (a *audience) remove(i int) {
	t, last := a.topic, len(a.members)-1
	a.members[last].subscriber().subscriptionTo(t).index = i
	a.members[i], a.members[last] = a.members[last], nil
	a.members = shrunk(a.members[:last])
	a.unvisited = min(a.unvisited, last)
	if last == 0 {
		t.audiences = shrunk(slices.DeleteFunc(t.audiences, func(other *audience) bool { return other == a }))
	}
	t.subscribers--
	t.group.open = nil
}

// shrunk returns s, or a copy if that frees most of its memory.
func shrunk[T any](s []T) []T {
	if len(s) <= cap(s)/4 {
		return append([]T(nil), s...)
	}
	return s
}
