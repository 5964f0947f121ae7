package websocket_test

import (
	"bufio"
	"context"
	"crypto/sha1"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/reactor/websocket"
	"github.com/ringloop/ringloop/tasks"
)

// dialled is a simulated Dial whose request has arrived.
type dialled struct {
	*session
	future  *tasks.Future[websocket.Handle]
	request *http.Request
	cancel  context.CancelFunc
}

func dial(t *testing.T, url string, cfg websocket.DialConfig) dialled {
	sim := reactortest.New(t, reactor.Config{})
	server, s := sim.Listen("tcp", "127.0.0.1:80"), &session{t: t, sim: sim, client: true, onMessage: echo}
	ctx, cancel := context.WithCancel(t.Context())
	future := websocket.Dial(ctx, sim.Loop(), url, s, cfg)
	s.Peer = server.Accept()
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(s.Received())))
	require.NoError(t, err)
	return dialled{s, future, r, cancel}
}

func (d dialled) response(fields ...string) string {
	sum := sha1.Sum([]byte(d.request.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	return "HTTP/1.1 101 Switching Protocols\r\nUpgrade: WebSocket\r\nConnection: upgrade\r\nSec-WebSocket-Accept: " +
		base64.StdEncoding.EncodeToString(sum[:]) + "\r\n" + strings.Join(append(fields, "\r\n"), "\r\n")
}

// result waits for the Future, and checks that the handler and the socket agree with it.
func (d dialled) result() error {
	d.t.Helper()
	d.sim.Await(d.future.IsDone)
	_, err := d.future.Result()
	if err != nil {
		d.sim.Await(d.Closed)
		assert.Zero(d.t, d.closes)
	}
	assert.Equal(d.t, err == nil, d.conn != nil, "OnOpen")
	return err
}

func TestDialSendsItsSettingsAndTakesTheAnswer(t *testing.T) {
	d := dial(t, "ws://ann:secret@127.0.0.1/a%20b?c=d", websocket.DialConfig{
		Config: websocket.Config{Subprotocols: []string{"v2", "v1"}, Compression: true},
		Header: http.Header{"Origin": {"http://example.com"}, "host": {"example.com"}},
	})
	assert.Equal(t, "/a%20b?c=d", d.request.RequestURI)
	assert.Equal(t, "example.com", d.request.Host)
	for name, want := range map[string]string{
		"Origin": "http://example.com", "Authorization": "Basic YW5uOnNlY3JldA==", "Upgrade": "websocket", "Connection": "Upgrade",
		"Sec-WebSocket-Version": "13", "Sec-WebSocket-Protocol": "v2, v1", "Sec-WebSocket-Extensions": agreedDeflate,
	} {
		assert.Equal(t, []string{want}, d.request.Header.Values(name))
	}
	d.Trickle("HTTP/1.1 103 Early Hints\r\n\r\n" +
		d.response("Sec-WebSocket-Protocol: v1", "Sec-WebSocket-Extensions: permessage-deflate; server_no_context_takeover; server_max_window_bits=12"))
	require.NoError(t, d.result())
	assert.Equal(t, "v1", d.conn.Subprotocol())
	assert.True(t, d.conn.Compressed())
}

func TestFrameBehindTheResponseIsDeliveredOnceAfterOnOpen(t *testing.T) {
	d := dial(t, "ws://127.0.0.1", websocket.DialConfig{})
	d.onMessage = func(c *websocket.Conn, _ websocket.Kind, _ []byte) { assert.Same(t, d.conn, c) }
	d.Send(d.response() + d.encode(frame{fin | bin, noise(100_000)}))
	require.NoError(t, d.result())
	assert.Len(t, d.messages, 1)
}

func TestOpenConnectionOutlivesItsDialsContextAndTimeout(t *testing.T) {
	d := dial(t, "ws://127.0.0.1", websocket.DialConfig{})
	d.Send(d.response())
	require.NoError(t, d.result())
	d.cancel()
	d.sim.Advance(20 * time.Second)
	d.send(frame{fin | text, "a"})
	d.expect(frame{fin | text, "a"})
}

func TestClientMasksEachFrameWithAFreshKey(t *testing.T) {
	s, seen := newSession(t, reactortest.New(t, reactor.Config{}), websocket.Config{}, true), map[string]bool{}
	for range 10 {
		require.NoError(t, s.conn.Write(websocket.Text, []byte("same")))
		seen[s.Received()] = true
	}
	assert.Len(t, seen, 10)
}

func TestBadResponseFailsTheDial(t *testing.T) {
	replace := func(old, replacement string) func(dialled) string {
		return func(d dialled) string { return strings.Replace(d.response(), old, replacement, 1) }
	}
	add := func(field string) func(dialled) string { return func(d dialled) string { return d.response(field) } }
	for name, response := range map[string]func(dialled) string{
		"not HTTP":                  replace("HTTP/1.1 101", "SSH-2.0"),
		"another protocol":          replace("Upgrade: WebSocket", "Upgrade: h2c"),
		"no Connection":             replace("Connection: upgrade\r\n", ""),
		"a wrong key":               replace("Accept: ", "Accept: x"),
		"another subprotocol":       add("Sec-WebSocket-Protocol: v3"),
		"two subprotocols":          add("Sec-WebSocket-Protocol: v1, v2"),
		"another extension":         add("Sec-WebSocket-Extensions: other"),
		"two extensions":            add("Sec-WebSocket-Extensions: " + agreedDeflate + ", other"),
		"context takeover":          add("Sec-WebSocket-Extensions: permessage-deflate"),
		"a window for the client":   add("Sec-WebSocket-Extensions: " + agreedDeflate + "; client_max_window_bits=10"),
		"a huge head":               add("Padding: " + prose(64<<10)),
		"endless interim responses": func(d dialled) string { return strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 3000) + d.response() },
	} {
		t.Run(name, func(t *testing.T) {
			d := dial(t, "ws://127.0.0.1", websocket.DialConfig{Config: websocket.Config{Subprotocols: []string{"v1", "v2"}, Compression: true}})
			d.Send(response(d))
			assert.ErrorIs(t, d.result(), websocket.ErrHandshake)
		})
	}
	t.Run("compression unasked", func(t *testing.T) {
		d := dial(t, "ws://127.0.0.1", websocket.DialConfig{})
		d.Send(d.response("Sec-WebSocket-Extensions: " + agreedDeflate))
		assert.ErrorIs(t, d.result(), websocket.ErrHandshake)
	})
}

func TestRefusedDialTellsTheStatus(t *testing.T) {
	d := dial(t, "ws://127.0.0.1", websocket.DialConfig{})
	d.Send("HTTP/1.1 429 Too Many Requests\r\nRetry-After: 5\r\nContent-Length: 4\r\n\r\nwait")
	err := d.result()
	require.ErrorIs(t, err, websocket.ErrHandshake)
	refusal, ok := errors.AsType[*websocket.StatusError](err)
	require.True(t, ok)
	assert.Equal(t, http.StatusTooManyRequests, refusal.Status)
	assert.Equal(t, "5", refusal.Header.Get("Retry-After"))
}

func TestDialThatGetsNoResponseEnds(t *testing.T) {
	for want, end := range map[error]func(dialled){
		os.ErrDeadlineExceeded: func(d dialled) { d.sim.Advance(10 * time.Second) },
		io.ErrUnexpectedEOF:    func(d dialled) { d.CloseWrite() },
		syscall.ECONNRESET:     func(d dialled) { d.Reset() },
		context.Canceled:       func(d dialled) { d.cancel() },
		tasks.ErrCancelled:     func(d dialled) { d.future.Cancel() },
		tasks.ErrShutdown:      func(d dialled) { d.sim.Shutdown(time.Minute) },
	} {
		t.Run(want.Error(), func(t *testing.T) {
			d := dial(t, "ws://127.0.0.1", websocket.DialConfig{})
			d.Send("HTTP/1.1 101")
			end(d)
			assert.ErrorIs(t, d.result(), want)
		})
	}
}

func TestDialRefusesBadArguments(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	try := func(url string, h websocket.Handler, header http.Header) error {
		future := websocket.Dial(t.Context(), sim.Loop(), url, h, websocket.DialConfig{Header: header})
		sim.Await(future.IsDone)
		_, err := future.Result()
		return err
	}
	for _, url := range []string{"", "http://127.0.0.1", "ws://", "ws://ann:secret@127.0.0.1/#part", "ws://ann:secret@127.0.0.1/\r\n"} {
		err := try(url, echo, nil)
		require.ErrorIs(t, err, reactor.ErrConfig, url)
		assert.NotContains(t, err.Error(), "secret")
	}
	for _, header := range []http.Header{{"A": {"b\r\nC: d"}}, {"A b": {"c"}}, {"sec-websocket-key": {"a"}}} {
		assert.ErrorIs(t, try("ws://127.0.0.1", echo, header), reactor.ErrConfig, header)
	}
	assert.ErrorIs(t, try("ws://127.0.0.1", nil, nil), reactor.ErrConfig)
	assert.ErrorIs(t, try("ws://127.0.0.1", echo, nil), syscall.ECONNREFUSED)
}

func TestWholeCloseHandshakeNeedsNoCloseNotify(t *testing.T) {
	onEachBackend(t, func(t *testing.T, g *reactor.Group) {
		cfg, w := websocket.DialConfig{}, newWatcher()
		cfg.Conn.TLS = conntest.SelfSigned()
		ln := tls.NewListener(listen(t), cfg.Conn.TLS)
		websocket.Dial(t.Context(), g.Next(), "wss://"+ln.Addr().String(), w, cfg)
		conn, err := ln.Accept()
		require.NoError(t, err)
		socket := conn.(*tls.Conn).NetConn()
		defer socket.Close()
		testkit.Renew(conn.SetDeadline)
		r, err := http.ReadRequest(bufio.NewReader(conn))
		require.NoError(t, err)
		_, err = io.WriteString(conn, dialled{request: r}.response()+encode(false, closeFrame(1000, "")))
		require.NoError(t, err)
		assert.Equal(t, closeFrame(1000, ""), readFrame(t, conn, true))
		require.NoError(t, socket.Close())
		assert.Equal(t, ended{code: 1000}, testkit.Receive(t, w.closed))
	})
}

func TestClientAndServerTalkOverTLS(t *testing.T) {
	onEachBackend(t, func(t *testing.T, g *reactor.Group) {
		cfg, w := websocket.DialConfig{Config: compressing}, newWatcher()
		cfg.Conn.TLS = conntest.SelfSigned()
		cfg.Conn.TLS.NextProtos = []string{"h2", "http/1.1"}
		url := "wss://" + serveHTTP(t, tls.NewListener(reactor.Adoptable(listen(t)), cfg.Conn.TLS), upgrading(t, g, compressing, echo)).String()

		h, err := websocket.Dial(t.Context(), g.Next(), url, w, cfg).Wait(t.Context())
		require.NoError(t, err)
		assert.True(t, h == testkit.Receive(t, w.opened))
		for _, message := range []string{"", prose(100_000), noise(140_000) + prose(10_000)} {
			require.NoError(t, h.Send(t.Context(), websocket.Binary, []byte(message)))
			assert.True(t, message == testkit.Receive(t, w.messages))
		}
		require.NoError(t, errors.Join(h.WaitSent(t.Context()), h.Close(4000, "done")))
		assert.Equal(t, ended{code: 4000}, testkit.Receive(t, w.closed))

		_, err = websocket.Dial(t.Context(), g.Next(), url, w, websocket.DialConfig{}).Wait(t.Context())
		assert.ErrorIs(t, err, reactor.ErrHandshake, "the certificate is not trusted by default")
	})
}
