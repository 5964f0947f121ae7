package echo

import "github.com/ringloop/ringloop/reactor"

// hub sends what any connection sends to all of them. Each first gets a line feed,
// which tells it that it will miss nothing from then on.
type hub struct {
	reactor.BaseHandler
	topic *reactor.Topic
}

func newHub(group *reactor.Group) (reactor.Handler, error) {
	topic, err := group.NewTopic(reactor.TopicConfig{})
	return hub{topic: topic}, err
}

func (h hub) OnOpen(c *reactor.Conn) {
	if err := h.topic.Subscribe(c); err != nil {
		c.Abort(err)
		return
	}
	_, _ = c.Write([]byte{'\n'}) // A failure ends c.
}

func (h hub) OnData(c *reactor.Conn, in []byte) int {
	if _, err := h.topic.Publish(in); err != nil {
		c.Abort(err)
	}
	return len(in)
}
