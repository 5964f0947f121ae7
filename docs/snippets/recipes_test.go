package snippets_test

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

func TestBehindALoadBalancer(t *testing.T) {
	cert, roots := certificate()
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		addr, balancers := "127.0.0.1:0", "127.0.0.0/24"
		handler := opener{open: func(c *reactor.Conn) { fmt.Fprint(c, c.RemoteAddr()) }}

		var cfg reactor.ListenConfig
		cfg.Prefaces = []reactor.Preface{codec.Proxy(netip.MustParsePrefix(balancers))}
		cfg.TLS = &tls.Config{Certificates: []tls.Certificate{cert}} // Optional. It follows the header.
		ln, err := group.Listen("tcp", addr, handler, cfg)
		require.NoError(t, err)

		c := connect(t, ln.Addr())
		exchange(t, c, "PROXY TCP4 192.0.2.7 192.0.2.1 4000 443\r\n", "")
		exchange(t, tls.Client(c, &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}), "", "192.0.2.7:4000")
	})
}

// tlsOrPlain peeks at the first byte, and uses none.
func tlsOrPlain(config *tls.Config, plain reactor.Handler) reactor.Preface {
	return func(c *reactor.Conn, in []byte) (used int, done bool) {
		switch {
		case len(in) == 0:
			return 0, false
		case in[0] == 22: // A TLS handshake record.
			c.StartTLS(config, nil)
		default:
			c.SetHandler(plain)
		}
		return 0, true
	}
}

func TestTwoProtocolsOnOnePort(t *testing.T) {
	cert, roots := certificate()
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		var cfg reactor.ListenConfig
		plain := opener{open: func(c *reactor.Conn) { fmt.Fprint(c, "plain") }}
		cfg.Prefaces = []reactor.Preface{tlsOrPlain(&tls.Config{Certificates: []tls.Certificate{cert}}, plain)}
		ln, err := group.Listen("tcp", "127.0.0.1:0", echo, cfg)
		require.NoError(t, err)
		exchange(t, connect(t, ln.Addr()), "hello", "plain")
		exchange(t, tls.Client(connect(t, ln.Addr()), &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}), "hello", "hello")
	})
}

type reloader struct {
	certFile, keyFile string
	current           atomic.Pointer[tls.Certificate]
}

// reload keeps the old certificate if the new one is unusable.
func (r *reloader) reload() error {
	cert, err := tls.LoadX509KeyPair(r.certFile, r.keyFile)
	if err == nil {
		r.current.Store(&cert)
	}
	return err
}

func (r *reloader) config() *tls.Config {
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return r.current.Load(), nil
	}}
}

func TestReloadCertificates(t *testing.T) {
	first, _ := certificate()
	second := conntest.SelfSigned().Certificates[0]
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		r := &reloader{certFile: filepath.Join(t.TempDir(), "cert"), keyFile: filepath.Join(t.TempDir(), "key")}
		install := func(cert tls.Certificate) {
			key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(r.keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
			require.NoError(t, os.WriteFile(r.certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]}), 0o600))
			require.NoError(t, r.reload())
		}
		install(first)
		ln, err := group.Listen("tcp", "127.0.0.1:0", echo, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: r.config()}})
		require.NoError(t, err)
		expect := func(want tls.Certificate) *tls.Conn {
			c := tls.Client(connect(t, ln.Addr()), conntest.SelfSigned())
			exchange(t, c, "a", "a")
			assert.Equal(t, want.Certificate[0], c.ConnectionState().PeerCertificates[0].Raw)
			return c
		}
		old := expect(first)
		install(second)
		require.NoError(t, os.Remove(r.keyFile))
		require.Error(t, r.reload())
		expect(second)
		exchange(t, old, "b", "b")
	})
}

// subscriber sends news and pings. Whatever a client sends shows that it is alive.
type subscriber struct {
	reactor.BaseHandler
	news *reactor.Topic
}

func (s subscriber) OnOpen(c *reactor.Conn) {
	_ = s.news.Subscribe(c) // It fails only if c is ending.
	c.OnIdle(func(c *reactor.Conn, times int) (keep bool) {
		if times == 3 {
			return false
		}
		c.Write([]byte("ping\n"))
		return true
	})
}

func servePush(group *reactor.Group, addr string) (*reactor.Listener, *reactor.Topic, error) {
	news, err := group.NewTopic(reactor.TopicConfig{MaxQueued: 1 << 20})
	if err != nil {
		return nil, nil, err
	}
	var cfg reactor.ListenConfig
	cfg.WhenUnwritable = reactor.KeepReading
	cfg.Timeouts = reactor.Timeouts{ReadIdle: 20 * time.Second}
	ln, err := group.Listen("tcp", addr, subscriber{news: news}, cfg)
	return ln, news, err
}

func TestPushServer(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	ln, news, err := servePush(sim.Loop().Group(), ":7000")
	require.NoError(t, err)
	behind, dead := sim.Connect(ln.Addr()), sim.Connect(ln.Addr())
	behind.Stall()
	story := strings.Repeat("x", 512<<10)
	_, err = news.Publish([]byte(story))
	require.NoError(t, err)
	for range 8 {
		sim.Advance(10 * time.Second)
		behind.Send("alive\n")
	}
	require.False(t, behind.Conn().Writable())
	assert.Equal(t, story+"ping\nping\n", dead.Received())
	require.ErrorIs(t, dead.Err(), os.ErrDeadlineExceeded)
	behind.Resume()
	behind.Expect(story)
}

func metrics(group *reactor.Group, ln *reactor.Listener) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		g, l := group.Stats(), ln.Stats()
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprintf(w, "# TYPE server_connections gauge\nserver_connections %d\n", l.Open)
		fmt.Fprintf(w, "# TYPE server_buffered_bytes gauge\nserver_buffered_bytes %d\n", g.Buffered)
		fmt.Fprintf(w, "# TYPE server_wait_seconds_total counter\nserver_wait_seconds_total %g\n", g.WaitTime.Seconds())
		fmt.Fprintf(w, "# TYPE server_accepted_total counter\nserver_accepted_total %d\n", l.Accepted)
		fmt.Fprintln(w, "# TYPE server_closed_total counter")
		for cause, n := range reflect.ValueOf(l.Closed).Fields() {
			fmt.Fprintf(w, "server_closed_total{cause=%q} %d\n", cause.Name, n.Uint())
		}
	}
}

func TestPrometheusMetrics(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	ln := listen(t, sim.Loop().Group(), echo)
	sim.Connect(ln.Addr())
	sim.Connect(ln.Addr()).Reset()
	scrape := httptest.NewRecorder()
	metrics(sim.Loop().Group(), ln)(scrape, nil)
	for _, line := range []string{"server_connections 1", "server_accepted_total 2", `server_closed_total{cause="Network"} 1`} {
		assert.Contains(t, scrape.Body.String(), "\n"+line+"\n")
	}
}

// meter is a layer that sums up each connection's output.
type meter struct {
	reactor.Handler
	written *atomic.Int64
}

func (m meter) OnClose(c *reactor.Conn, err error) {
	m.written.Add(c.Written())
	m.Handler.OnClose(c, err)
}

func TestMeter(t *testing.T) {
	var written atomic.Int64
	layers := []reactor.Layer{func(next reactor.Handler) reactor.Handler { return meter{next, &written} }}
	peer := reactortest.New(t, reactor.Config{}).Accept(echo, reactor.ConnConfig{Layers: layers})
	peer.Send("hello")
	peer.CloseWrite()
	assert.EqualValues(t, 5, written.Load())
}

// upgrade is an http.Handler that gives its connection to a loop.
func upgrade(group *reactor.Group, handler reactor.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		nc, rw, err := http.NewResponseController(w).Hijack()
		if err != nil {
			http.Error(w, "cannot upgrade", http.StatusBadRequest)
			return
		}
		fmt.Fprint(nc, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		buffered, _ := rw.Peek(rw.Reader.Buffered())
		if _, err := group.Next().Adopt(nc, handler, reactor.AdoptConfig{Buffered: buffered}); err != nil {
			nc.Close() // Only now: after a success, nc is the loop's.
		}
	}
}

func TestMoveAServerOver(t *testing.T) {
	cert, roots := certificate()
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		server := &http.Server{Handler: upgrade(group, echo), TLSConfig: &tls.Config{Certificates: []tls.Certificate{cert}}, ReadHeaderTimeout: testkit.WaitLimit}
		defer server.Close()
		ln, certFile, keyFile := conntest.Listen(t, "tcp", "127.0.0.1:0"), "", ""
		go func() {
			err := server.ServeTLS(reactor.Adoptable(ln), certFile, keyFile)
			assert.ErrorIs(t, err, http.ErrServerClosed)
		}()
		c := tls.Client(connect(t, ln.Addr()), &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"})
		exchange(t, c, "GET / HTTP/1.1\r\nHost: a\r\n\r\nearly\n", "")
		reader := bufio.NewReader(c)
		response, err := http.ReadResponse(reader, nil)
		require.NoError(t, err)
		defer response.Body.Close()
		line, err := reader.ReadString('\n')
		require.NoError(t, err)
		assert.Equal(t, "early\n", line)
	})
}

func TestHandAConnectionBack(t *testing.T) {
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		serve := func(nc net.Conn) {
			defer nc.Close()
			_, _ = io.CopyN(nc, nc, 5)
		}
		ln := listen(t, group, reactor.HandlerFunc(func(c *reactor.Conn, _ []byte) int {
			c.Detach().OnComplete(func(nc net.Conn, err error) {
				if err != nil {
					c.Abort(err)
					return
				}
				go serve(nc) // It reads what OnData has not used.
			})
			return 0
		}))
		exchange(t, connect(t, ln.Addr()), "hello", "hello")
	})
}

// answerFirst is a layer that puts OnShutdown off until a connection has had a request.
type answerFirst struct{ reactor.Handler }

var served, leaving reactor.Key[bool]

func (l answerFirst) OnShutdown(c *reactor.Conn) {
	leaving.Set(c, true)
	if served.Get(c) {
		l.Handler.OnShutdown(c)
	}
}

func (l answerFirst) OnData(c *reactor.Conn, in []byte) int {
	used := l.Handler.OnData(c, in)
	if used > 0 && !served.Get(c) {
		served.Set(c, true)
		if leaving.Get(c) {
			l.Handler.OnShutdown(c)
		}
	}
	return used
}

func TestAnswerFirst(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	var cfg reactor.ListenConfig
	cfg.Layers = []reactor.Layer{func(next reactor.Handler) reactor.Handler { return answerFirst{next} }}
	ln, err := sim.Loop().Group().Listen("tcp", ":7000", echo, cfg)
	require.NoError(t, err)
	old, fresh := sim.Connect(ln.Addr()), sim.Connect(ln.Addr())
	old.Send("a")
	drained := ln.Drain(time.Minute)
	assert.True(t, old.EOF())
	assert.False(t, fresh.EOF())
	fresh.Send("b")
	fresh.Expect("b")
	assert.True(t, fresh.EOF())
	sim.Advance(time.Second)
	cutOff, err := drained.Result()
	require.NoError(t, err)
	assert.Zero(t, cutOff)
}
