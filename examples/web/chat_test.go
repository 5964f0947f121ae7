package main

import (
	"bytes"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/reactor/websocket"
)

type message struct {
	kind websocket.Kind
	data string
}

// client is a WebSocket to a running server.
type client struct {
	websocket.BaseHandler
	websocket.Handle
	compressed bool
	messages   chan message
	closed     chan websocket.Code
}

func (c *client) OnOpen(conn *websocket.Conn) { c.compressed = conn.Compressed() }

func (c *client) OnMessage(_ *websocket.Conn, k websocket.Kind, p []byte) {
	c.messages <- message{k, string(p)}
}

func (c *client) OnClose(conn *websocket.Conn, _ error) {
	code, _ := conn.PeerStatus()
	c.closed <- code
}

func dial(t *testing.T, b reactor.Backend, url string, compression bool) *client {
	c := &client{messages: make(chan message, 8), closed: make(chan websocket.Code, 1)}
	loop := backends.Group(t, reactor.Config{Backend: b, Loops: 1}).Loops()[0]
	cfg := websocket.DialConfig{Config: websocket.Config{Compression: compression}}
	var err error
	c.Handle, err = websocket.Dial(t.Context(), loop, url, c, cfg).Wait(t.Context())
	require.NoError(t, err)
	require.Equal(t, compression, c.compressed)
	return c
}

func TestWebSocketEchoesUpTo16MiB(t *testing.T) {
	tooLarge := bytes.Repeat([]byte{0xff}, 16<<20+1)
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		c := dial(t, b, "ws://"+servetest.Start(t, b).Addr+"/ws", false)
		require.NoError(t, c.Send(t.Context(), websocket.Binary, tooLarge[1:]))
		assert.True(t, testkit.Receive(t, c.messages) == message{websocket.Binary, string(tooLarge[1:])})
		require.NoError(t, c.Send(t.Context(), websocket.Binary, tooLarge))
		assert.Equal(t, websocket.MessageTooBig, testkit.Receive(t, c.closed))
	})
}

func TestChatReachesAllMembersUntilTheServerStops(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		server := servetest.Start(t, b, "-loops", "2")
		url := "ws://" + server.Addr + "/chat"
		members := []*client{dial(t, b, url, false), dial(t, b, url, true)}
		for _, sent := range []message{{websocket.Text, strings.Repeat("héllo ", 1000)}, {websocket.Binary, "\x00\xff"}} {
			for _, sender := range members {
				require.NoError(t, sender.Send(t.Context(), sent.kind, []byte(sent.data)))
				for _, member := range members {
					assert.Equal(t, sent, testkit.Receive(t, member.messages))
				}
			}
		}

		server.Signal(t, syscall.SIGTERM)
		for _, member := range members {
			assert.Equal(t, websocket.GoingAway, testkit.Receive(t, member.closed))
		}
		server.Wait(t)
	})
}

func handshake(path string) string {
	return "GET " + path + " HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
}

// masked and unmasked return a client's and a server's frame for a text of at most 125 bytes.
func masked(text string) string {
	return string([]byte{0x81, 0x80 | byte(len(text)), 0, 0, 0, 0}) + text
}
func unmasked(text string) string { return string([]byte{0x81, byte(len(text))}) + text }

func join(t *testing.T, peer *reactortest.Peer) *reactortest.Peer {
	peer.Send(handshake("/chat"))
	require.Contains(t, peer.Received(), "HTTP/1.1 101 ")
	return peer
}

func TestChatDropsAMemberThatStopsReading(t *testing.T) {
	_, connect := simulate(t, reactor.Config{})
	cfg := reactor.ConnConfig{MaxOutput: 256 << 10}
	talker, stalled := join(t, connect(cfg)), join(t, connect(cfg))
	stalled.Stall()
	text := strings.Repeat("x", 100)
	for range 50 {
		talker.Send(strings.Repeat(masked(text), 100))
		talker.Expect(strings.Repeat(unmasked(text), 100))
	}
	assert.ErrorIs(t, stalled.Err(), reactor.ErrOutputFull)
}

func TestChatTellsASenderWhoseMessageWasRefused(t *testing.T) {
	_, connect := simulate(t, reactor.Config{BufferBudget: 200 << 10}) // A quarter of it may wait to be handed out.
	sender, listener := join(t, connect(reactor.ConnConfig{})), join(t, connect(reactor.ConnConfig{}))
	text := strings.Repeat("x", 100)
	sender.Send(strings.Repeat(masked(text), 600))

	heard := listener.Received()
	require.NotEmpty(t, heard)
	require.Less(t, strings.Count(heard, text), 600)
	sender.Expect(heard)
	assert.Equal(t, "\x88\x27\x03\xf5the chat is too busy for your message", sender.Received(), "a close with code 1013")
	assert.False(t, listener.Closed())
}
