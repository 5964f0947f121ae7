package websocket_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	xnet "golang.org/x/net/websocket"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/websocket"
)

var interopMessages = []string{"", "κόσμε", prose(126), prose(70_000)}

func TestAnotherLibrarysClientIsServed(t *testing.T) {
	onEachServer(t, func(t *testing.T, start starter) {
		host := start(websocket.Config{Subprotocols: []string{"chat"}, Compression: true}, echo).String()
		c, err := xnet.Dial("ws://"+host+"/ws", "chat", "http://"+host)
		require.NoError(t, err)
		defer c.Close()
		require.NoError(t, c.SetDeadline(time.Now().Add(testkit.WaitLimit)))
		for _, message := range interopMessages {
			var got string
			require.NoError(t, xnet.Message.Send(c, message))
			require.NoError(t, xnet.Message.Receive(c, &got))
			assert.True(t, got == message)
		}
	})
}

func TestAnotherLibrarysServerIsDialled(t *testing.T) {
	onEachBackend(t, func(t *testing.T, g *reactor.Group) {
		host := serveHTTP(t, listen(t), xnet.Handler(func(c *xnet.Conn) {
			defer c.Close()
			for message := ""; xnet.Message.Receive(c, &message) == nil && xnet.Message.Send(c, message) == nil; {
			}
		}).ServeHTTP).String()
		w, cfg := newWatcher(), websocket.DialConfig{Config: compressing, Header: http.Header{"Origin": {"http://" + host}}}
		h, err := websocket.Dial(t.Context(), g.Next(), "ws://"+host, w, cfg).Wait(t.Context())
		require.NoError(t, err)
		for _, message := range interopMessages {
			require.NoError(t, h.Send(t.Context(), websocket.Text, []byte(message)))
			assert.True(t, message == testkit.Receive(t, w.messages))
		}
		require.NoError(t, h.Close(websocket.NormalClosure, ""))
		assert.Equal(t, websocket.NormalClosure, testkit.Receive(t, w.closed).code)
	})
}
