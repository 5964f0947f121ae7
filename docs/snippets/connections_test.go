package snippets_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

func TestListenAndDial(t *testing.T) {
	serve := func(group *reactor.Group, addr string, handler reactor.Handler) (*reactor.Listener, error) {
		var cfg reactor.ListenConfig
		cfg.MaxConns = 10_000
		cfg.Timeouts = reactor.Timeouts{Idle: time.Minute}
		ln, err := group.Listen("tcp", addr, handler, cfg)
		return ln, err
	}
	greet := func(ctx context.Context, group *reactor.Group, addr string, handler reactor.Handler) error {
		server, err := group.Next().Dial(ctx, "tcp", addr, handler, reactor.ConnConfig{}).Wait(ctx)
		if err != nil {
			return err
		}
		return server.Send(ctx, []byte("hello\n")) // The reply goes to handler.
	}
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		ln, err := serve(group, "127.0.0.1:0", echo)
		require.NoError(t, err)
		replies := make(chan string, 1)
		client := reactor.HandlerFunc(func(_ *reactor.Conn, in []byte) int {
			if in[len(in)-1] != '\n' {
				return 0
			}
			replies <- string(in)
			return len(in)
		})
		require.NoError(t, greet(t.Context(), group, ln.Addr().String(), client))
		assert.Equal(t, "hello\n", testkit.Receive(t, replies))
	})
}

// onData echoes messages that follow a two-byte length.
func onData(c *reactor.Conn, in []byte) (used int) {
	if len(in) < 2 {
		return 0
	}
	size := 2 + int(binary.BigEndian.Uint16(in))
	if len(in) < size {
		c.Need(size) // No more calls until the message is whole.
		return 0
	}
	c.Write(in[2:size])
	return size
}

func TestParseMessages(t *testing.T) {
	peer := reactortest.New(t, reactor.Config{}).Accept(reactor.HandlerFunc(onData), reactor.ConnConfig{})
	peer.Trickle("\x00\x03one")
	peer.Send("\x00\x03two\x00\x05thr", "ee")
	peer.Expect("onetwothree")
}

// counter sends a million lines.
type counter struct {
	reactor.BaseHandler
	next int
}

func (*counter) OnOpen(c *reactor.Conn) {
	h := new(counter) // Each connection gets its own.
	c.SetHandler(h)
	h.OnDrain(c)
}

func (h *counter) OnDrain(c *reactor.Conn) {
	for ; h.next < 1_000_000 && c.Writable(); h.next++ {
		fmt.Fprintln(c, h.next)
	}
	if h.next == 1_000_000 {
		c.Close()
	}
}

func TestStreamOutput(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(reactor.BaseHandler{}, reactor.ConnConfig{})
	peer.Stall()
	new(counter).OnOpen(peer.Conn()) // Only now, so that it meets a stalled peer.
	sim.Settle()
	assert.Less(t, peer.Conn().Queued(), 65<<10)

	peer.Resume()
	assert.Equal(t, 1_000_000, strings.Count(peer.Received(), "\n"))
	assert.True(t, peer.EOF())
}

// tunnel is the handler of a connection that was dialled for client.
type tunnel struct {
	reactor.BaseHandler
	client *reactor.Conn
}

func (t tunnel) OnOpen(server *reactor.Conn) {
	err := reactor.Relay(t.client, server, func(up, down int64, err error) {
		log.Printf("%d bytes up, %d down: %v", up, down, err)
	})
	if err != nil { // The client has just gone.
		server.Abort(err)
	}
}

func TestRelay(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	client := sim.Accept(reactor.BaseHandler{}, reactor.ConnConfig{})
	client.Conn().PauseRead()
	client.Send("early")
	server := sim.Dial(tunnel{client: client.Conn()}, reactor.ConnConfig{})
	server.Expect("early")

	flood := strings.Repeat("x", 1<<20)
	client.Stall()
	server.Send(flood)
	assert.Less(t, client.Conn().Queued(), 256<<10)
	client.Resume()
	client.Expect(flood)
}

func TestBroadcast(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	group, peer := sim.Loop().Group(), sim.Accept(echo, reactor.ConnConfig{})
	c := peer.Conn()

	require.NoError(t, func() error {
		room, err := group.NewTopic(reactor.TopicConfig{})
		if err != nil {
			return err
		}
		if err := room.Subscribe(c); err != nil { // On c's loop. Closing unsubscribes.
			return err
		}
		_, err = room.Publish([]byte("news\n")) // From any goroutine.
		return err
	}())
	peer.Expect("news\n")
}

// throttle is a layer that rests a connection for a second after each 64 KiB of input.
type throttle struct{ reactor.Handler }

var sinceRest reactor.Key[int]

func (l throttle) OnData(c *reactor.Conn, in []byte) int {
	used := l.Handler.OnData(c, in)
	total := sinceRest.Get(c) + used // Count what is used: the rest comes again.
	sinceRest.Set(c, total%(64<<10))
	if rests := total / (64 << 10); rests > 0 {
		c.AfterFunc(time.Duration(rests)*time.Second, c.HoldRead())
	}
	return used
}

func TestLayer(t *testing.T) {
	var cfg reactor.ConnConfig
	cfg.Layers = []reactor.Layer{func(next reactor.Handler) reactor.Handler { return throttle{next} }}
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(opener{open: func(c *reactor.Conn) { c.SetHandler(echo) }}, cfg)
	peer.Send(string(make([]byte, 64<<10)), "x")
	assert.Len(t, peer.Received(), 64<<10)
	sim.Advance(time.Second)
	peer.Expect("x")
}

func TestSendFile(t *testing.T) {
	name := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, []byte("hello"), 0o600))
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		file, err := os.Open(name)
		require.NoError(t, err)
		defer file.Close()
		const size = 5
		ln := listen(t, group, opener{open: func(c *reactor.Conn) {
			fmt.Fprintf(c, "%d bytes follow\n", size)
			c.SendFile(file, 0, size)
			c.Close() // Both are sent first.
		}})
		got, err := io.ReadAll(connect(t, ln.Addr()))
		require.NoError(t, err)
		assert.Equal(t, "5 bytes follow\nhello", string(got))
	})
}

func TestOffload(t *testing.T) {
	lookUp := func(_ context.Context, key string) (string, error) {
		if key != "answer" {
			return "", os.ErrNotExist
		}
		return "42", nil
	}
	onLine := reactor.HandlerFunc(func(c *reactor.Conn, line []byte) int {
		key := string(line) // A copy: the work must not use the input, or c.
		reactor.Offload(c, nil, func(ctx context.Context) (string, error) {
			return lookUp(ctx, key) // Off the loop, so it may block.
		}, func(value string, err error) {
			if err != nil { // On the loop again.
				c.Abort(err)
				return
			}
			fmt.Fprintln(c, value)
		})
		return len(line)
	})
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(onLine, reactor.ConnConfig{})
	peer.Send("answer")
	peer.Expect("42\n")
	peer.Send("question")
	sim.Await(peer.Closed)
	assert.ErrorIs(t, peer.Err(), os.ErrNotExist)
}

// feed runs on a goroutine of its own. client comes from Conn.Handle.
func feed(ctx context.Context, client reactor.Handle, events <-chan []byte) error {
	for event := range events {
		if err := client.Send(ctx, event); err != nil { // Waits while the peer is slow.
			return err
		}
	}
	return client.WaitSent(ctx) // After this, the process may exit.
}

func TestWriteFromAnotherGoroutine(t *testing.T) {
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		handles, events := make(chan reactor.Handle, 1), make(chan []byte, 2)
		peer := connect(t, listen(t, group, opener{open: func(c *reactor.Conn) { handles <- c.Handle() }}).Addr())
		events <- []byte("one")
		events <- []byte("two")
		close(events)
		require.NoError(t, feed(t.Context(), testkit.Receive(t, handles), events))
		exchange(t, peer, "", "onetwo")
	})
}

type session struct{ reactor.BaseHandler }

func (session) OnClose(c *reactor.Conn, err error) {
	switch {
	case err == nil: // An orderly end, with all output handed to the kernel.
	case errors.Is(err, os.ErrDeadlineExceeded):
		log.Printf("%v timed out", c.RemoteAddr())
	default:
		log.Printf("%v failed: %v", c.RemoteAddr(), err)
	}
}

func TestOnCloseTellsWhy(t *testing.T) {
	logged, sim := captureLog(t), reactortest.New(t, reactor.Config{})
	cfg := reactor.ConnConfig{Timeouts: reactor.Timeouts{Idle: time.Minute}}
	sim.Accept(session{}, cfg).CloseWrite()
	assert.Empty(t, logged.String())
	sim.Accept(session{}, cfg).Reset()
	assert.Contains(t, logged.String(), "failed")
	sim.Accept(session{}, cfg)
	sim.Advance(time.Minute)
	assert.Contains(t, logged.String(), "timed out")
}
