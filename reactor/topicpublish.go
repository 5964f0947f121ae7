package reactor

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ringloop/ringloop/internal/endpoint/buffer"
)

// A message goes to its subscribers in three steps (C35). Publish copies it into a bundle,
// and puts a parcel in the inbox of each loop that has subscribers. That loop sorts its parcels
// by audience, and visits each audience over as many turns as it takes (topicdeliver.go).
// A visit queues all that the connection is owed, from all of its topics.

const (
	// maxTopicBacklog is the cost of a loop's parcels at which Publish refuses. Below it a
	// message of any size is taken.
	maxTopicBacklog = 32 << 20
	// bundleOverhead is what a bundle is taken to cost, besides its bytes.
	bundleOverhead = 192
	// maxJoined is the largest message that joins others, for which it is copied under the lock.
	maxJoined = 1 << 10
	// maxBundle bounds joining, since a subscriber that has one byte left keeps it all alive.
	maxBundle = 16 << 10
)

var errTopicBacklog = fmt.Errorf("%w: a loop has too many messages still to hand out", ErrUnwritable)

// groupTopics is what the topics of a Group share. Its lock gives all messages one order.
type groupTopics struct {
	made atomic.Uint64

	mu   sync.Mutex
	last uint64  // The number of the latest bundle.
	open *bundle // That bundle, until a loop takes it or a subscription changes.
}

// bundle is one message, or a run of small ones on one topic, which a queue can then
// borrow in one piece. It changes only while it is open, and is left to the collector.
type bundle struct {
	topic    *Topic
	number   uint64
	data     []byte
	messages int

	loops   atomic.Int32 // How many still refer to it.
	charged *Loop        // The one loop that counts its memory.
}

// parcel is a bundle for one loop.
type parcel struct {
	*bundle
	audience *audience
	loan     buffer.Loan // Held by the audience, and by each queue that borrows the bytes.
}

func (b *bundle) cost() int { return bundleOverhead + cap(b.data) }

// LoanSize implements [buffer.Lender].
func (p *parcel) LoanSize() int { return p.cost() }

// LoanEnded implements [buffer.Lender].
func (p *parcel) LoanEnded() {
	if p.loops.Add(-1) > 0 {
		return
	}
	l := p.charged
	l.streams.HeldOutside.Add(-int64(p.cost()))
	if l != p.audience.loop && l.group.bufferBudget != nil {
		l.core.PostUrgent(func() {}) // It tells the budget only at the end of a turn, and may be asleep.
	}
}

// topicBacklogLimit leaves most of a budget to the connections: ending them frees no backlog.
func (g *Group) topicBacklogLimit() int {
	if g.config.BufferBudget == 0 {
		return maxTopicBacklog
	}
	return min(maxTopicBacklog, g.config.BufferBudget/4+1)
}

// publish gives all of the messages to their subscribers, or none.
func (g *groupTopics) publish(messages ...Message) (subscribers int, err error) {
	for i, m := range messages {
		if len(m.Data) > maxJoined {
			messages[i].Data = bytes.Clone(m.Data)
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, m := range messages {
		if len(m.Data) > 0 && m.Topic.backlogged() {
			return 0, errTopicBacklog
		}
	}
	for _, m := range messages {
		if len(m.Data) > 0 && m.Topic.subscribers > 0 {
			g.add(m.Topic, m.Data)
		}
		subscribers += m.Topic.subscribers
	}
	return subscribers, nil
}

// backlogged needs the lock.
func (t *Topic) backlogged() bool {
	return slices.ContainsFunc(t.audiences, func(a *audience) bool {
		return a.loop.topics.backlog >= a.loop.group.topicBacklogLimit()
	})
}

// add puts p in a bundle, and owns it if it is too large to join others. It needs the lock.
func (g *groupTopics) add(t *Topic, p []byte) {
	b, before := g.open, 0
	switch {
	case len(p) > maxJoined:
		b = g.dispatch(t, p)
	case b != nil && b.topic == t && len(b.data)+len(p) <= maxBundle:
		before = b.cost()
		b.data = append(b.data, p...)
		b.messages++
	default:
		b = g.dispatch(t, bytes.Clone(p))
	}
	growth := b.cost() - before
	b.charged.streams.HeldOutside.Add(int64(growth))
	for _, a := range t.audiences {
		a.loop.topics.backlog += growth
	}
}

// dispatch opens a bundle that owns data, and sends it to t's loops. It needs the lock.
func (g *groupTopics) dispatch(t *Topic, data []byte) *bundle {
	g.last++
	b := &bundle{topic: t, number: g.last, data: data, messages: 1, charged: t.audiences[0].loop}
	g.open = b
	for _, a := range t.audiences {
		b.loops.Add(1)
		lt, p := &a.loop.topics, &parcel{bundle: b, audience: a}
		p.loan.Lender = p
		p.loan.Hold()
		lt.inbox = append(lt.inbox, p)
		lt.requestTurn()
	}
	return b
}
