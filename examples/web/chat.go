package main

import (
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/websocket"
)

// chat sends each message to all members, on every loop. A member that stops reading delays
// nobody, and is reset once its queue would pass [reactor.ConnConfig.MaxOutput].
type chat struct {
	websocket.BaseHandler
	members *websocket.Topic
}

func newChat(g *reactor.Group) (chat, error) {
	members, err := websocket.NewTopic(g, websocket.TopicConfig{})
	return chat{members: members}, err
}

func (room chat) OnOpen(c *websocket.Conn) {
	if err := room.members.Subscribe(c); err != nil {
		_ = c.Close(websocket.InternalError, "could not join")
	}
}

func (room chat) OnMessage(c *websocket.Conn, k websocket.Kind, p []byte) {
	if _, err := room.members.Publish(k, p); err != nil {
		// Nobody got it. The close follows the sender's earlier messages, so it can tell which.
		_ = c.Close(websocket.TryAgainLater, "the chat is too busy for your message")
	}
}
