package reactor

import (
	"errors"
	"fmt"
	"slices"
)

// TopicConfig says what a [Topic] does about slow subscribers, which never delay the
// others. The zero value aborts a subscriber when a message would take its queue past
// [ConnConfig.MaxOutput], as Write does.
type TopicConfig struct {
	// MaxQueued, unless zero, also makes a subscriber slow if messages find it with more
	// output queued than this. Those messages do not count, however large they are. Nor
	// does the rest of one earlier message or burst that was larger than MaxQueued.
	MaxQueued int

	// OnSkip, unless nil, keeps a slow subscriber: it misses whole messages until it has
	// room again, and OnSkip is told how many, soon after each loss. It is one of that
	// connection's callbacks, so several loops may call it at once. A subscriber with half
	// of MaxOutput queued is then slow too, which leaves room for its own writes.
	//
	// Without OnSkip a slow subscriber is aborted, with an error that wraps [ErrOutputFull].
	OnSkip func(c *Conn, messages int)
}

// Topic sends the same messages to many connections, on any of a Group's loops.
//
// A subscriber gets the messages that are published between its Subscribe and its
// Unsubscribe. All topics of a Group share one order, which every subscriber sees. A
// message is queued whole, between the connection's callbacks or by [Conn.CatchUp], so
// it never splits what one callback writes.
//
// A connection gets no more messages once it is closing, as after the default OnEOF or
// OnShutdown, not even those on their way unless CatchUp came first. Its subscriptions end
// just before OnClose.
//
// A Topic comes from [Group.NewTopic]. It is small, and needs no closing.
type Topic struct {
	group  *groupTopics
	id     uint64 // Sorts a connection's subscriptions.
	config TopicConfig

	// The group's lock guards these.
	audiences   []*audience // One for each loop that has subscribers.
	subscribers int
}

// NewTopic returns a Topic for connections of g, or [ErrConfig]. Any goroutine may call it.
func (g *Group) NewTopic(cfg TopicConfig) (*Topic, error) {
	if cfg.MaxQueued < 0 {
		return nil, badSetting(fmt.Errorf("TopicConfig.MaxQueued is %d, want 0 or more", cfg.MaxQueued))
	}
	return &Topic{group: &g.topics, id: g.topics.made.Add(1), config: cfg}, nil
}

// Publish sends a copy of p to the present subscribers, and returns how many they are.
// Any goroutine may call it, and it never waits for a loop or a peer.
//
// If a loop with subscribers has 32 MiB of messages still to hand out, or a quarter of
// [Config.BufferBudget], Publish returns [ErrUnwritable], and nobody gets p. That lasts only
// until the loop has caught up, since no peer can hold it back: drop p, or try again shortly.
func (t *Topic) Publish(p []byte) (subscribers int, err error) {
	return t.group.publish(Message{t, p})
}

// Message is what [Group.Publish] sends to one topic.
type Message struct {
	Topic *Topic
	Data  []byte
}

// Publish is [Topic.Publish] for several of g's topics at one instant: all get their messages, or
// none does. That suits news that has a topic for each of its encodings. It returns the sum of
// their subscribers, or [ErrConfig] for a topic that is not g's.
func (g *Group) Publish(messages ...Message) (subscribers int, err error) {
	if slices.ContainsFunc(messages, func(m Message) bool { return m.Topic == nil || m.Topic.group != &g.topics }) {
		return 0, badSetting(errors.New("Publish to a Topic that is not this Group's"))
	}
	return g.topics.publish(append(make([]Message, 0, 4), messages...)...) // It changes its list.
}

// Subscribers returns how many connections subscribe. Any goroutine may call it.
func (t *Topic) Subscribers() int {
	t.group.mu.Lock()
	defer t.group.mu.Unlock()
	return t.subscribers
}

// Subscribe makes c a subscriber, unless it is one. Call it only on c's loop.
//
// It returns [net.ErrClosed] if c is closing or refuses writes, [ErrConfig] for a connection of another
// Group, and an error in a [Preface].
func (t *Topic) Subscribe(c *Conn) error {
	s := c.own("Subscribe")
	if !t.serves(c) {
		return badSetting(errors.New("Subscribe with a Conn and a Topic of different Groups"))
	}
	if err := s.LendRefusal(); err != nil {
		return err
	}
	c.subscribe(t)
	return nil
}

func (t *Topic) serves(c *Conn) bool { return t.group == &c.Loop().group.topics }

// Unsubscribe ends c's subscription, if it has one. It catches up first, as [Conn.CatchUp]
// does, so no message of t follows what c writes next. Call it only on c's loop.
func (t *Topic) Unsubscribe(c *Conn) {
	c.own("Unsubscribe")
	if s := c.subscriber(); s != nil && t.serves(c) {
		if i, found := s.find(t); found {
			c.unsubscribe(i, i+1)
		}
	}
}

// UnsubscribeAll is [Topic.Unsubscribe] for each of c's topics. Call it only on c's loop.
func (c *Conn) UnsubscribeAll() {
	c.own("UnsubscribeAll")
	if s := c.subscriber(); s != nil {
		c.unsubscribe(0, len(s.subscriptions))
	}
}

// CatchUp queues the messages that c's topics have on their way to it, so that its next
// Write or Close does not overtake them. The loop does so itself before OnShutdown, and
// before a visit by [Listener.Each].
// Call it only on c's loop.
func (c *Conn) CatchUp() {
	c.own("CatchUp")
	if c.subscriber() != nil {
		lt := &c.Loop().topics
		lt.collect(nil)
		lt.serve(c)
	}
}
