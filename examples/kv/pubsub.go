package main

import (
	"sync"

	"github.com/ringloop/ringloop/reactor"
)

// broker has a topic for each channel that has subscribers, for all loops.
type broker struct {
	mu     sync.Mutex
	topics map[string]*reactor.Topic
}

func newBroker() *broker { return &broker{topics: map[string]*reactor.Topic{}} }

func (b *broker) subscribe(c *reactor.Conn, channel string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	topic := b.topics[channel]
	if topic == nil {
		topic, _ = c.Loop().Group().NewTopic(reactor.TopicConfig{}) // The defaults are valid.
		b.topics[channel] = topic
	}
	_ = topic.Subscribe(c) // It fails if the client is closing, and OnClose prunes the channel.
}

// prune forgets those of the channels that have no subscriber left.
func (b *broker) prune(channels map[string]bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for channel := range channels {
		if topic := b.topics[channel]; topic != nil && topic.Subscribers() == 0 {
			delete(b.topics, channel)
		}
	}
}

func (b *broker) publish(channel, payload []byte) (receivers int, err error) {
	b.mu.Lock()
	topic := b.topics[string(channel)]
	b.mu.Unlock()
	if topic == nil {
		return 0, nil
	}
	const mostMarkup = 64
	message := append(make([]byte, 0, mostMarkup+len(channel)+len(payload)), messageHead...)
	return topic.Publish(appendBulk(appendBulk(message, channel), payload))
}
