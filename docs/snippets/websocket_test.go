package snippets_test

import (
	"context"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/http1"
	"github.com/ringloop/ringloop/reactor/websocket"
)

func newWebSocketEcho() (reactor.Handler, error) {
	upgrader, err := websocket.NewUpgrader(websocket.Config{Compression: true})
	if err != nil {
		return nil, err
	}
	echo := websocket.HandlerFunc(func(c *websocket.Conn, k websocket.Kind, p []byte) {
		_ = c.Write(k, p) // p is lent until this returns.
	})
	return http1.New(http1.Config{Routes: []http1.Route{{
		Pattern: "GET /ws",
		Handler: func(w http1.Response, r *http1.Request) { _ = upgrader.Upgrade(w, r, echo) },
	}}})
}

// chatter is one member of a room.
type chatter struct {
	websocket.BaseHandler
	name string
	room *websocket.Topic
}

func (m *chatter) OnOpen(c *websocket.Conn) {
	if err := m.room.Subscribe(c); err != nil { // Closing unsubscribes.
		c.Close(websocket.InternalError, "")
	}
}

func (m *chatter) OnMessage(c *websocket.Conn, k websocket.Kind, p []byte) {
	if _, err := m.room.Publish(k, append([]byte(m.name+": "), p...)); err != nil {
		c.Close(websocket.TryAgainLater, "the room is busy")
	}
}

func handleChat(mux *http.ServeMux, group *reactor.Group, upgrader *websocket.Upgrader, userOf func(*http.Request) string) error {
	room, err := websocket.NewTopic(group, websocket.TopicConfig{MaxQueued: 1 << 20})
	if err != nil {
		return err
	}
	mux.HandleFunc("GET /chat", func(w http.ResponseWriter, r *http.Request) {
		member := &chatter{name: userOf(r), room: room} // Whatever the middleware found out.
		if _, err := upgrader.UpgradeHTTP(w, r, group.Next(), member); err != nil {
			log.Print(err) // The request has been answered.
		}
	})
	return nil
}

func greetWebSocket(ctx context.Context, group *reactor.Group, url, token string, handler websocket.Handler) error {
	cfg := websocket.DialConfig{Header: http.Header{"Authorization": {token}}}
	cfg.Compression = true
	server, err := websocket.Dial(ctx, group.Next(), url, handler, cfg).Wait(ctx)
	if err != nil {
		return err
	}
	return server.Send(ctx, websocket.Text, []byte("hello")) // The reply goes to handler.
}

// replyTo returns the first message that answers a greeting.
func replyTo(t *testing.T, group *reactor.Group, url string) string {
	replies := make(chan string, 1)
	handler := websocket.HandlerFunc(func(_ *websocket.Conn, _ websocket.Kind, p []byte) { replies <- string(p) })
	require.NoError(t, greetWebSocket(t.Context(), group, url, "ann", handler))
	return testkit.Receive(t, replies)
}

func TestWebSocketEchoOnARoute(t *testing.T) {
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		server, err := newWebSocketEcho()
		require.NoError(t, err)
		assert.Equal(t, "hello", replyTo(t, group, "ws://"+listen(t, group, server).Addr().String()+"/ws"))
	})
}

func TestWebSocketChatBehindNetHTTP(t *testing.T) {
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		upgrader, err := websocket.NewUpgrader(websocket.Config{})
		require.NoError(t, err)
		mux := http.NewServeMux()
		require.NoError(t, handleChat(mux, group, upgrader, func(r *http.Request) string { return r.Header.Get("Authorization") }))
		server := httptest.NewServer(mux)
		defer server.Close()
		assert.Equal(t, "ann: hello", replyTo(t, group, "ws://"+server.Listener.Addr().String()+"/chat"))
	})
}
