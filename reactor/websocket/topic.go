package websocket

import (
	"net"

	"github.com/ringloop/ringloop/reactor"
)

// TopicConfig says what a [Topic] does about slow subscribers, which never delay the others.
// The zero value aborts one whose queue would pass [reactor.ConnConfig.MaxOutput].
type TopicConfig struct {
	// MaxQueued, unless zero, also makes a subscriber slow if messages find it with more bytes
	// queued than this, as [reactor.TopicConfig.MaxQueued] does.
	MaxQueued int

	// OnSkip, unless nil, keeps a slow subscriber: it misses whole messages until it has room
	// again, and OnSkip is told how many. It is one of that connection's callbacks, so several
	// loops may call it at once. Without it, a slow subscriber ends with [reactor.ErrOutputFull].
	OnSkip func(c *Conn, messages int)
}

// Topic sends the same messages to many of a server's WebSockets, on any of a Group's loops.
// Each message is framed once, and compressed once if any subscriber takes it so.
//
// A subscriber gets the messages that are published between its Subscribe and its Unsubscribe
// or close frame, and all subscribers see them in one order. A [Conn.Write] can overtake those
// that are still on their way to its loop, unless [reactor.Conn.CatchUp] comes first.
//
// A Topic needs no closing.
type Topic struct {
	group             *reactor.Group
	plain, compressed *reactor.Topic // For the subscribers without compression, and with it.
	reportsSkips      bool
}

// skipped finds a subscriber for OnSkip.
var skipped reactor.Key[*Conn]

// NewTopic returns a Topic for connections of g, or [reactor.ErrConfig]. Any goroutine may call it.
func NewTopic(g *reactor.Group, cfg TopicConfig) (*Topic, error) {
	if g == nil {
		return nil, badSetting("NewTopic needs a Group")
	}
	t, inner := &Topic{group: g, reportsSkips: cfg.OnSkip != nil}, reactor.TopicConfig{MaxQueued: cfg.MaxQueued}
	if t.reportsSkips {
		inner.OnSkip = func(transport *reactor.Conn, messages int) { cfg.OnSkip(skipped.Get(transport), messages) }
	}
	var err error
	for _, half := range []**reactor.Topic{&t.plain, &t.compressed} {
		*half, err = g.NewTopic(inner)
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Publish sends a copy of p to the present subscribers, and returns how many they are. Any
// goroutine may call it. It does the compressing, and never waits for a loop or a peer.
//
// After an error nobody gets p. That is [ErrInvalidText] for text that is not UTF-8, and
// [reactor.ErrUnwritable] while a loop is too far behind, as with [reactor.Topic.Publish].
func (t *Topic) Publish(k Kind, p []byte) (subscribers int, err error) {
	if err := checkMessage(k, p); err != nil {
		return 0, err
	}
	plain := newMessageFrame(k, p, false, false)
	defer plain.release()
	compressed := plain // Any subscriber can read it, such as one that joins during this call.
	if len(p) >= minCompressed && t.compressed.Subscribers() > 0 {
		compressed = newMessageFrame(k, p, true, false)
		defer compressed.release()
	}
	return t.group.Publish(
		reactor.Message{Topic: t.plain, Data: plain.bytes},
		reactor.Message{Topic: t.compressed, Data: compressed.bytes},
	)
}

// Subscribers returns how many connections subscribe. Any goroutine may call it.
func (t *Topic) Subscribers() int { return t.plain.Subscribers() + t.compressed.Subscribers() }

// Subscribe makes c a subscriber, unless it is one. Call it only on c's loop.
//
// It returns [net.ErrClosed] if c is closing, and [reactor.ErrConfig] for a connection of another
// Group, or for a client's, which may not share a frame with others.
func (t *Topic) Subscribe(c *Conn) error {
	switch {
	case c.ending != nil:
		return net.ErrClosed
	case c.terms.client:
		return badSetting("a client's connection cannot subscribe to a Topic")
	case t.reportsSkips:
		skipped.Set(c.transport, c)
	}
	return t.halfFor(c).Subscribe(c.transport)
}

// Unsubscribe ends c's subscription, if it has one. The messages that are on their way go ahead
// of what c writes next. Closing unsubscribes too. Call it only on c's loop.
func (t *Topic) Unsubscribe(c *Conn) { t.halfFor(c).Unsubscribe(c.transport) }

func (t *Topic) halfFor(c *Conn) *reactor.Topic {
	if c.terms.compressed {
		return t.compressed
	}
	return t.plain
}
