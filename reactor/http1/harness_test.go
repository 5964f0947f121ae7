package http1_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/http1"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

const (
	inChunks  = "Transfer-Encoding: chunked"
	expect100 = "Expect: 100-continue"
	closing   = "Connection: close"
	plainText = "Content-Type: text/plain; charset=utf-8"
	lastChunk = "0\r\n\r\n"
	goAhead   = "HTTP/1.1 100 Continue\r\n\r\n"
)

// lines makes a head of its lines.
func lines(all ...string) string { return strings.Join(all, "\r\n") + "\r\n\r\n" }

// ask makes the head of a request, such as ask("GET /").
func ask(what string, fields ...string) string {
	return lines(append([]string{what + " HTTP/1.1", "Host: h"}, fields...)...)
}

func sized(n int) string            { return fmt.Sprint("Content-Length: ", n) }
func post(path, body string) string { return ask("POST "+path, sized(len(body))) + body }
func chunk(data string) string      { return fmt.Sprintf("%x\r\n%s\r\n", len(data), data) }

// answer makes the head of a response, without its Date.
func answer(status int, fields ...string) string {
	return lines(append([]string{fmt.Sprintf("HTTP/1.1 %d %s", status, http.StatusText(status))}, fields...)...)
}

// sent is what Send makes of a body that is not empty.
func sent(status int, body string, fields ...string) string {
	return answer(status, append([]string{plainText, sized(len(body))}, fields...)...) + body
}

var (
	greeting      = sent(200, "hello")
	internalError = sent(500, "Internal Server Error\n")
	streamHead    = answer(200, plainText, inChunks)
)

type handlerFunc = func(http1.Response, *http1.Request)

var hello = []byte("hello")

func greet(w http1.Response, _ *http1.Request)  { _ = w.Send(200, hello) }
func mirror(w http1.Response, r *http1.Request) { _ = w.Send(200, r.Body) }

// relay streams the body back, with the field Sum of its trailer.
func relay(w http1.Response, _ *http1.Request) {
	w.Later(http1.Events{
		OnBody: func(w http1.Response, piece []byte) { _, _ = w.Write(piece) },
		OnBodyEnd: func(w http1.Response, trailer http1.Fields) {
			if sum := trailer.Get("Sum"); sum != nil {
				_ = w.Trailer("Sum", string(sum))
			}
			_ = w.End()
		},
	})
}

// newHandler adds the routes that most tests need to those of cfg.
func newHandler(t testing.TB, cfg http1.Config, routes ...http1.Route) reactor.Handler {
	t.Helper()
	cfg.Routes = append([]http1.Route{
		{Pattern: "/hello", Handler: greet},
		{Pattern: "/mirror", Handler: mirror},
		{Pattern: "/relay", Handler: relay, Streamed: true},
	}, routes...)
	h, err := http1.New(cfg)
	require.NoError(t, err)
	return h
}

// bench is a server on the simulator, and one client. The requests for /held, and for /upload,
// which is streamed, are left for the test to answer.
type bench struct {
	*reactortest.Sim
	*reactortest.Peer
	t *testing.T

	w      http1.Response // The last that was held.
	events http1.Events   // What it is held with. They start as ones that fill told.
	told   []string
	cause  error // That of the last OnCancel.
	log    strings.Builder
}

func newBench(t *testing.T, cfg http1.Config, routes ...http1.Route) *bench {
	t.Helper()
	testkit.CheckLeaks(t)
	b := &bench{t: t}
	b.Sim = reactortest.New(t, reactor.Config{})
	note := func(event string) func(http1.Response) {
		return func(http1.Response) { b.told = append(b.told, event) }
	}
	b.events = http1.Events{
		OnBody:     func(w http1.Response, piece []byte) { note("body " + string(piece))(w) },
		OnBodyEnd:  func(w http1.Response, _ http1.Fields) { note("end")(w) },
		OnDrain:    note("drain"),
		OnEOF:      note("eof"),
		OnShutdown: note("shutdown"),
		OnCancel:   func(_ http1.Response, err error) { b.told, b.cause = append(b.told, "cancel"), err },
	}
	hold := func(w http1.Response, _ *http1.Request) {
		b.w = w
		w.Later(b.events)
	}
	cfg.Logger = slog.New(slog.NewTextHandler(&b.log, nil))
	routes = append(routes, http1.Route{Pattern: "/held", Handler: hold}, http1.Route{Pattern: "/upload", Handler: hold, Streamed: true})
	b.Peer = b.Accept(newHandler(t, cfg, routes...), reactor.ConnConfig{})
	return b
}

// holding returns a bench that has been sent request.
func holding(t *testing.T, request string) *bench {
	t.Helper()
	b := newBench(t, http1.Config{})
	b.Send(request)
	return b
}

var dateField = regexp.MustCompile(`Date: \w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d GMT\r\n`)

// output takes what has arrived, without the server's Date fields.
func (b *bench) output() string {
	b.Settle()
	return dateField.ReplaceAllString(b.Received(), "")
}

// gets checks all the output, and that the connection stays open.
func (b *bench) gets(want string) {
	b.t.Helper()
	require.Equal(b.t, want, b.output())
	require.False(b.t, b.EOF() || b.Closed(), "the connection has ended")
}

// getsLast checks all the output, and that an orderly end follows.
func (b *bench) getsLast(want string) {
	b.t.Helper()
	require.Equal(b.t, want, b.output())
	require.True(b.t, b.EOF(), "the connection has not ended in good order")
}

// isRefused checks that the only output is a refusal, and that an orderly end follows.
func (b *bench) isRefused(status int) {
	b.t.Helper()
	out := b.output()
	_, reason, _ := strings.Cut(out, "\r\n\r\n")
	require.Equal(b.t, sent(status, reason, closing), out)
	require.True(b.t, b.EOF(), "the connection has not ended in good order")
}

func (b *bench) isReset() {
	b.t.Helper()
	b.Settle()
	require.True(b.t, b.Closed(), "the connection is open")
	require.False(b.t, b.EOF(), "the end was orderly")
}

// wasTold checks the events since the last look.
func (b *bench) wasTold(want ...string) {
	b.t.Helper()
	b.Settle()
	require.Equal(b.t, want, b.told)
	b.told = nil
}

func (b *bench) write(data string) {
	b.t.Helper()
	n, err := b.w.Write([]byte(data))
	require.NoError(b.t, err)
	require.Equal(b.t, len(data), n)
}

// site is a server on real sockets.
type site struct {
	*conntest.Rig
	t   *testing.T
	tls *tls.Config
	ln  *reactor.Listener
}

// eachSite runs test on each back end, with TLS and without.
func eachSite(t *testing.T, test func(*testing.T, *site)) {
	t.Helper()
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		t.Run("plain", func(t *testing.T) { test(t, &site{Rig: r, t: t}) })
		t.Run("tls", func(t *testing.T) { test(t, &site{Rig: r, t: t, tls: conntest.SelfSigned()}) })
	})
}

// start listens, and returns the first client.
func (s *site) start(routes ...http1.Route) *visitor {
	s.ln = s.Serve(newHandler(s.t, http1.Config{}, routes...), reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: s.tls}})
	return s.dial()
}

func (s *site) dial() *visitor {
	nc, err := net.Dial("tcp", s.ln.Addr().String())
	require.NoError(s.t, err)
	if s.tls != nil {
		nc = tls.Client(nc, s.tls)
	}
	return &visitor{conntest.NewPeer(s.t, nc), s.t, bufio.NewReader(nc)}
}

// visitor is a client that reads responses as net/http does.
type visitor struct {
	*conntest.Peer
	t  *testing.T
	in *bufio.Reader
}

// reply is an http.Response whose body needs no closing, since the connection ends with the test.
type reply struct{ *http.Response }

// head reads the head of the response to a request with that method.
func (v *visitor) head(method string, status int) reply {
	v.t.Helper()
	res, err := http.ReadResponse(v.in, &http.Request{Method: method}) //nolint:bodyclose // See reply.
	require.NoError(v.t, err)
	require.Equal(v.t, status, res.StatusCode)
	return reply{res}
}

func (v *visitor) gets(status int, body string) reply {
	v.t.Helper()
	res := v.head("GET", status)
	require.NoError(v.t, conntest.Verify(res.Body, []byte(body)))
	v.ends(res.Body)
	return res
}

func (v *visitor) ends(r io.Reader) {
	v.t.Helper()
	rest, err := io.ReadAll(r)
	require.NoError(v.t, err)
	require.Empty(v.t, string(rest))
}

func (v *visitor) isStillServed() {
	v.t.Helper()
	v.Send(ask("GET /hello"))
	v.gets(200, "hello")
}

// parked is a response that waits for the test's goroutine.
type parked struct {
	w    http1.Response
	conn reactor.Handle
}

// parking returns a route for /held, and where its responses go.
func parking() (http1.Route, <-chan parked) {
	held := make(chan parked, 8)
	return http1.Route{Pattern: "/held", Handler: func(w http1.Response, _ *http1.Request) {
		w.Later(http1.Events{})
		held <- parked{w, w.Conn().Handle()}
	}}, held
}

func (p parked) do(t *testing.T, fn func(http1.Response)) {
	t.Helper()
	require.NoError(t, p.conn.Do(func(*reactor.Conn) { fn(p.w) }))
}
