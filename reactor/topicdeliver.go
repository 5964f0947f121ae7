package reactor

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
)

// Work is measured in bytes sent. A turn's share is kept small because the flush that follows
// takes several microseconds for each subscriber, during which the loop reads nothing.
const (
	workPerTurn   = 128 * workPerSend
	workPerSend   = 8 << 10
	workPerLookup = 64 // A look at one subscription or parcel.
)

// maxKeptList is the most room that an empty list keeps for its next use.
const maxKeptList = 1024

var errSlowSubscriber = fmt.Errorf("%w: a slow subscriber, past its topic's MaxQueued or its own MaxOutput", ErrOutputFull)

// loopTopics hands a loop's parcels to its subscribers.
type loopTopics struct {
	// These are set for the loop's first subscriber.
	loop     *Loop
	takeTurn func() // The method deliver, bound once.

	// The group's lock guards these.
	inbox         []*parcel
	backlog       int // The cost of the parcels in the inbox and in audiences. Full: Publish refuses.
	turnRequested bool

	// The rest belongs to the loop.
	due     audienceQueue // Those with parcels.
	losses  []loss        // They wait for the next turn's end, since callbacks never nest (C1).
	scratch []*parcel
}

// audienceQueue is a FIFO, linked through its audiences.
type audienceQueue struct{ first, last *audience }

func (q *audienceQueue) push(a *audience) {
	if q.first == nil {
		q.first = a
	} else {
		q.last.next = a
	}
	q.last = a
}

func (q *audienceQueue) pop() {
	a := q.first
	q.first, a.next = a.next, nil
	if q.first == nil {
		q.last = nil
	}
}

// loss is a call of OnSkip that is owed.
type loss struct {
	conn     *Conn
	topic    *Topic
	messages int
}

// requestTurn needs the group's lock. A loop refuses posts only once it has no connection left.
func (lt *loopTopics) requestTurn() {
	if !lt.turnRequested {
		lt.turnRequested = true
		lt.loop.core.Post(lt.takeTurn)
	}
}

// deliver does one turn's share of the deliveries. A large audience then goes to the
// back, so that it does not hold up the others.
func (lt *loopTopics) deliver() {
	lt.collect(func() { lt.turnRequested = false })
	work, freed := 0, 0
	for lt.due.first != nil && work < workPerTurn {
		a := lt.due.first
		if a.lapParcels == 0 {
			a.unvisited, a.lapParcels = len(a.members), len(a.parcels)
		}
		for a.unvisited > 0 && work < workPerTurn {
			a.unvisited--
			work += lt.visit(a, a.members[a.unvisited])
		}
		if a.unvisited == 0 {
			freed += a.endLap()
		}
		lt.due.pop()
		if len(a.parcels) > 0 {
			lt.due.push(a)
		}
	}

	mu := &lt.loop.group.topics.mu
	mu.Lock()
	lt.backlog -= freed
	if lt.due.first != nil {
		lt.requestTurn()
	}
	mu.Unlock()
	lt.reportLosses()
}

// collect moves the inbox's parcels to their audiences. Unless alongside is nil, it is
// called under the lock, so that no Publish comes between the two.
func (lt *loopTopics) collect(alongside func()) {
	g := &lt.loop.group.topics
	g.mu.Lock()
	if alongside != nil {
		alongside()
	}
	arrived := lt.inbox
	lt.inbox = lt.scratch
	if len(arrived) > 0 && arrived[len(arrived)-1].bundle == g.open {
		g.open = nil
	}
	g.mu.Unlock()

	for _, p := range arrived {
		a := p.audience
		if len(a.parcels) == 0 {
			lt.due.push(a)
		}
		a.parcels = append(a.parcels, p)
	}
	lt.scratch = emptied(arrived)
}

// endLap lets go of the parcels that every member has had, and returns their cost.
func (a *audience) endLap() (freed int) {
	for _, p := range a.parcels[:a.lapParcels] {
		freed += p.cost()
		p.loan.Release()
	}
	a.parcels, a.lapParcels = shrunk(slices.Delete(a.parcels, 0, a.lapParcels)), 0
	return freed
}

// visit serves c, unless it has had all that this lap is for.
func (lt *loopTopics) visit(a *audience, c *Conn) (work int) {
	if c.subscriber().subscriptionTo(a.topic).served >= a.parcels[a.lapParcels-1].number {
		return workPerLookup
	}
	return lt.serve(c)
}

// serve queues all that has been collected for c. Taking its topics together keeps their
// one order, and lets a burst leave in one send.
func (lt *loopTopics) serve(c *Conn) (work int) {
	if lt.due.first == nil {
		return 0
	}
	s, owed := c.subscriber(), lt.scratch
	for i := range s.subscriptions {
		owed = append(owed, s.subscriptions[i].takeOwed()...)
	}
	if len(s.subscriptions) > 1 {
		slices.SortFunc(owed, func(p, q *parcel) int { return cmp.Compare(p.number, q.number) })
	}
	work = workPerSend + workPerLookup*(len(s.subscriptions)+len(owed)) + lt.queue(c, owed)
	lt.scratch = emptied(owed)
	return work
}

func (sub *subscription) takeOwed() []*parcel {
	all := sub.audience.parcels
	owed := all[sort.Search(len(all), func(i int) bool { return all[i].number > sub.served }):]
	if len(owed) > 0 {
		sub.served = owed[len(owed)-1].number
	}
	return owed
}

// queue lends parcels to c, or treats it as slow. It returns the bytes that it queued.
func (lt *loopTopics) queue(c *Conn, parcels []*parcel) (queued int) {
	s, out := c.subscriber(), &c.stream
	behind := int(min(int64(out.Queued()), out.Written()-s.excusedUntil))
	mayExcuse := behind == out.Queued() // One excuse at a time, or a stalled peer could have them all.
	for _, p := range parcels {
		cfg := &p.topic.config
		limited := cfg.MaxQueued > 0
		slow := limited && behind > cfg.MaxQueued || cfg.OnSkip != nil && out.HalfFull() // Its own writes need room.
		switch {
		case out.LendRefusal() != nil:
			return queued
		case !slow && out.Lend(p.data, &p.loan):
			queued += len(p.data)
			if limited && mayExcuse && queued > cfg.MaxQueued {
				s.excusedUntil = out.Written()
			}
		case cfg.OnSkip != nil:
			lt.noteLoss(c, p.bundle)
		default:
			out.Abort(errSlowSubscriber)
		}
	}
	return queued
}

// noteLoss need not request a turn: one is coming for as long as an audience has parcels.
func (lt *loopTopics) noteLoss(c *Conn, b *bundle) {
	if n := len(lt.losses); n > 0 && lt.losses[n-1].conn == c && lt.losses[n-1].topic == b.topic {
		lt.losses[n-1].messages += b.messages
	} else {
		lt.losses = append(lt.losses, loss{c, b.topic, b.messages})
	}
}

func (lt *loopTopics) reportLosses() {
	for i := 0; i < len(lt.losses); i++ { // A callback that catches up can add to them.
		if l := lt.losses[i]; !l.conn.stream.Released() {
			l.conn.stream.Guard(func() { l.topic.config.OnSkip(l.conn, l.messages) })
		}
	}
	lt.losses = emptied(lt.losses)
}

func emptied[T any](s []T) []T {
	if cap(s) > maxKeptList {
		return nil
	}
	clear(s)
	return s[:0]
}
