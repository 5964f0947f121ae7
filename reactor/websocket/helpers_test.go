package websocket_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/reactor/websocket"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

var echo = websocket.HandlerFunc(func(c *websocket.Conn, k websocket.Kind, p []byte) { _ = c.Write(k, p) })

func noise(n int) string { return string(conntest.Noise(1, n)) }

// prose compresses well.
func prose(n int) string { return strings.Repeat("all work and no play ", n/21+1)[:n] }

// session is one simulated connection. It is the handler too, which echoes unless onMessage is set.
type session struct {
	websocket.BaseHandler
	*reactortest.Peer
	t      testing.TB
	sim    *reactortest.Sim
	client bool // The package plays the client.

	conn      *websocket.Conn
	onMessage websocket.HandlerFunc
	messages  []string
	drains    int
	closes    int
	err       error
}

func (s *session) OnOpen(c *websocket.Conn) { s.conn = c }
func (s *session) OnDrain(*websocket.Conn)  { s.drains++ }

func (s *session) OnMessage(c *websocket.Conn, k websocket.Kind, p []byte) {
	s.messages = append(s.messages, string(p))
	s.onMessage(c, k, p)
}

func (s *session) OnClose(_ *websocket.Conn, err error) { s.closes, s.err = s.closes+1, err }

func newSession(t testing.TB, sim *reactortest.Sim, cfg websocket.Config, client bool) *session {
	s := &session{t: t, sim: sim, client: client, onMessage: echo}
	h, err := websocket.Opened(s, cfg, client)
	require.NoError(t, err)
	if client {
		s.Peer = sim.Dial(h, cfg.Conn)
	} else {
		s.Peer = sim.Accept(h, cfg.Conn)
	}
	return s
}

func serverSession(t testing.TB, cfg websocket.Config) *session {
	return newSession(t, reactortest.New(t, reactor.Config{}), cfg, false)
}

// inBothRoles runs test with the package as the server, and as the client.
func inBothRoles(t *testing.T, cfg websocket.Config, test func(*testing.T, *session)) {
	for _, role := range []string{"server", "client"} {
		t.Run(role, func(t *testing.T) {
			test(t, newSession(t, reactortest.New(t, reactor.Config{}), cfg, role == "client"))
		})
	}
}

func (s *session) encode(frames ...frame) string { return encode(!s.client, frames...) }
func (s *session) send(frames ...frame)          { s.Send(s.encode(frames...)) }

// received takes the frames that have arrived, and inflates them.
func (s *session) received() []frame {
	s.t.Helper()
	frames := decode(s.t, s.client, s.Received())
	for i, f := range frames {
		frames[i] = f.plain(s.t)
	}
	return frames
}

func (s *session) expect(want ...frame) {
	s.t.Helper()
	requireFrames(s.t, want, s.received())
}

// requireFrames keeps long payloads out of a failure's message.
func requireFrames(t testing.TB, want, got []frame) {
	t.Helper()
	for i := range min(len(want), len(got)) {
		w, g := want[i], got[i]
		require.True(t, w == g, "frame %d is %#x %.40q (%d bytes), want %#x %.40q (%d bytes)",
			i, g.first, g.payload, len(g.payload), w.first, w.payload, len(w.payload))
	}
	require.Equal(t, len(want), len(got), "the number of frames")
}

// outcome requires that OnClose has come once, and returns its error.
func (s *session) outcome() error {
	s.t.Helper()
	s.sim.Settle()
	require.Equal(s.t, 1, s.closes, "calls of OnClose")
	return s.err
}

// backUp stalls the peer, and makes the connection unwritable with the message that it returns.
func (s *session) backUp() frame {
	s.Stall()
	require.NoError(s.t, s.conn.Write(websocket.Binary, conntest.Noise(1, 160<<10)))
	s.sim.Settle()
	require.False(s.t, s.conn.Writable())
	return frame{fin | bin, noise(160 << 10)}
}

// The rest is for real sockets.

func onEachBackend(t *testing.T, test func(*testing.T, *reactor.Group)) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		test(t, backends.Group(t, reactor.Config{Backend: b, Loops: 2}))
	})
}

// watcher is a handler that reports to a test's goroutine.
type watcher struct {
	websocket.BaseHandler
	onOpen   func(*websocket.Conn)
	opened   chan websocket.Handle
	messages chan string
	closed   chan ended
}

type ended struct {
	code   websocket.Code
	reason string
	err    error
}

func newWatcher() *watcher {
	return &watcher{opened: make(chan websocket.Handle, 64), messages: make(chan string, 64), closed: make(chan ended, 64)}
}

func (w *watcher) OnOpen(c *websocket.Conn) {
	if w.onOpen != nil {
		w.onOpen(c)
	}
	w.opened <- c.Handle()
}

func (w *watcher) OnMessage(_ *websocket.Conn, _ websocket.Kind, p []byte) { w.messages <- string(p) }

func (w *watcher) OnClose(c *websocket.Conn, err error) {
	code, reason := c.PeerStatus()
	w.closed <- ended{code, reason, err}
}

func newUpgrader(t testing.TB, cfg websocket.Config) *websocket.Upgrader {
	u, err := websocket.NewUpgrader(cfg)
	require.NoError(t, err)
	return u
}

// serveHTTP runs an http.Server on ln until the test ends.
func serveHTTP(t testing.TB, ln net.Listener, h http.HandlerFunc) net.Addr {
	server, done := &http.Server{Handler: h}, make(chan error, 1)
	go func() { done <- server.Serve(ln) }()
	t.Cleanup(func() {
		_ = server.Close()
		require.ErrorIs(t, testkit.Receive(t, done), http.ErrServerClosed)
	})
	return ln.Addr()
}

func listen(t testing.TB) net.Listener { return conntest.Listen(t, "tcp", "127.0.0.1:0") }

func upgrading(t testing.TB, g *reactor.Group, cfg websocket.Config, h websocket.Handler) http.HandlerFunc {
	u := newUpgrader(t, cfg)
	return func(w http.ResponseWriter, r *http.Request) { _, _ = u.UpgradeHTTP(w, r, g.Next(), h) }
}

// serve upgrades every request to h.
func serve(t testing.TB, g *reactor.Group, cfg websocket.Config, h websocket.Handler) net.Addr {
	testkit.NotUnderWine(t, "package net cannot duplicate a socket")
	return serveHTTP(t, listen(t), upgrading(t, g, cfg, h))
}

// The example of RFC 6455, section 1.3.
const sampleKey, sampleAccept = "dGhlIHNhbXBsZSBub25jZQ==", "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="

const offerDeflate = "Sec-WebSocket-Extensions: permessage-deflate; client_max_window_bits"

func handshake(fields ...string) string {
	return "GET /ws HTTP/1.1\r\nHost: example.com\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
		"Sec-WebSocket-Key: " + sampleKey + "\r\nSec-WebSocket-Version: 13\r\n" +
		strings.Join(append(fields, "\r\n"), "\r\n")
}

// rawClient is a client on a socket of package net.
type rawClient struct {
	t      testing.TB
	conn   net.Conn
	in     *bufio.Reader
	status int
	header http.Header
}

// request sends a handshake, with whatever follows it, and reads the head of the response.
func request(t testing.TB, addr net.Addr, wire string) *rawClient {
	t.Helper()
	conn, err := net.Dial(addr.Network(), addr.String())
	require.NoError(t, err)
	return requestOn(t, conn, wire)
}

func requestOn(t testing.TB, conn net.Conn, wire string) *rawClient {
	t.Helper()
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(testkit.WaitLimit)))
	_, err := io.WriteString(conn, wire)
	require.NoError(t, err)
	in := bufio.NewReader(conn)
	response, err := http.ReadResponse(in, nil)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return &rawClient{t, conn, in, response.StatusCode, response.Header}
}

func connect(t testing.TB, addr net.Addr, fields ...string) *rawClient {
	t.Helper()
	c := request(t, addr, handshake(fields...))
	require.Equal(t, http.StatusSwitchingProtocols, c.status)
	return c
}

func (c *rawClient) send(frames ...frame) {
	c.t.Helper()
	_, err := io.WriteString(c.conn, encode(true, frames...))
	require.NoError(c.t, err)
}

func (c *rawClient) next() frame { c.t.Helper(); return readFrame(c.t, c.in, false) }

func (c *rawClient) expect(want ...frame) {
	c.t.Helper()
	for _, f := range want {
		requireFrames(c.t, []frame{f}, []frame{c.next().plain(c.t)})
	}
}

// expectEOF requires an orderly end, and closes.
func (c *rawClient) expectEOF() {
	c.t.Helper()
	_, err := c.in.ReadByte()
	require.ErrorIs(c.t, err, io.EOF)
	require.NoError(c.t, c.conn.Close())
}
