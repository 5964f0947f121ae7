package http1_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
	"github.com/ringloop/ringloop/reactor/http1"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

var loopRoute = http1.Route{Pattern: "GET /loop", Handler: func(w http1.Response, r *http1.Request) {
	_ = w.Send(http.StatusOK, append([]byte("loop "), r.Query...))
}}

func handlerWithLoopRoute(t *testing.T, cfg http1.Config) reactor.Handler {
	cfg.Routes = append(cfg.Routes, loopRoute)
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	h, err := http1.New(cfg)
	require.NoError(t, err)
	return h
}

func listenWith(t *testing.T, b reactor.Backend, cfg http1.Config, listen reactor.ListenConfig) *reactor.Listener {
	ln, err := backends.Group(t, reactor.Config{Backend: b, Loops: 1}).Listen("tcp", "127.0.0.1:0", handlerWithLoopRoute(t, cfg), listen)
	require.NoError(t, err)
	return ln
}

// eachFallback runs test on each back end, with a client of a server whose fallback is serve.
func eachFallback(t *testing.T, cfg http1.Config, serve http.HandlerFunc, test func(*testing.T, *fallbackClient)) {
	cfg.Fallback = serve
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		ln := listenWith(t, b, cfg, reactor.ListenConfig{})
		c := dialFallback(t, ln.Addr())
		c.listener = ln
		test(t, c)
	})
}

type fallbackClient struct {
	*visitor
	listener *reactor.Listener
}

func dialFallback(t *testing.T, addr net.Addr) *fallbackClient {
	peer := conntest.Dial(t, addr)
	return &fallbackClient{visitor: &visitor{peer, t, bufio.NewReader(peer)}}
}

func (c *fallbackClient) expect(status int, body string) reply {
	c.t.Helper()
	response := c.head("GET", status)
	got, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	require.Contains(c.t, string(got), body)
	return response
}

func (c *fallbackClient) rest() string {
	c.t.Helper()
	rest, err := io.ReadAll(c.in)
	require.NoError(c.t, err)
	return string(rest)
}

// netHTTPPromises has a handler for each thing that net/http promises one.
func netHTTPPromises(t *testing.T) http.Handler {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, conntest.Noise(1, 300<<10), 0o600))
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		_, isServer := r.Context().Value(http.ServerContextKey).(*http.Server)
		_, isAddr := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		_, _ = fmt.Fprintf(w, "%s %s %s %s %v %q %v %v %v %v", r.Method, r.URL, r.Proto, r.Host, r.Header, body, err, r.Trailer, isServer, isAddr)
	})
	mux.HandleFunc("/unread", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/file", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, file) })
	mux.HandleFunc("/close", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	mux.HandleFunc("/panic", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	mux.HandleFunc("/short", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "5") })
	mux.HandleFunc("/trailer", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "Sum")
		w.WriteHeader(http.StatusEarlyHints)
		_, _ = io.WriteString(w, "one")
		_, _ = fmt.Fprint(w, http.NewResponseController(w).Flush())
		w.Header().Set("Sum", "7")
	})
	mux.HandleFunc("/deadline", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now())
		_, err := r.Body.Read(make([]byte, 1))
		_, _ = fmt.Fprint(w, errors.Is(err, os.ErrDeadlineExceeded))
	})
	mux.HandleFunc("/late", func(w http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, http.NewResponseController(w).SetWriteDeadline(time.Now()))
		assert.ErrorIs(t, http.NewResponseController(w).Flush(), os.ErrDeadlineExceeded)
	})
	mux.HandleFunc("/hijack", func(w http.ResponseWriter, _ *http.Request) {
		nc, rw, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			line, _ := rw.ReadString('!')
			_, _ = io.WriteString(nc, "took "+line)
			assert.NoError(t, nc.Close())
		}
	})
	return mux
}

func TestFallbackSendsWhatNetHTTPSends(t *testing.T) {
	const chunks = "3\r\nabc\r\n2;x=y\r\nde\r\n0\r\nSum: 5\r\n\r\n"
	last := ask("GET /close")
	conversations := map[string]string{
		"pipelined":       ask("GET /a?b") + ask("GET /c") + last,
		"body":            ask("POST /", "Content-Length: 3") + "abc\r\n" + last,
		"chunks":          ask("POST /", "Transfer-Encoding: chunked\r\nTrailer: Sum") + chunks + ask("GET /") + last,
		"unread body":     ask("POST /unread", "Content-Length: 3") + "abc" + ask("POST /unread", "Transfer-Encoding: chunked") + chunks + last,
		"continue":        ask("POST /", "Content-Length: 3\r\nExpect: 100-continue") + "abc" + last,
		"no continue":     ask("POST /unread", "Content-Length: 3000000\r\nExpect: 100-continue"),
		"HEAD":            "HEAD / HTTP/1.1\r\nHost: h\r\n\r\n" + last,
		"HTTP/1.0":        "GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\nGET / HTTP/1.0\r\n\r\n",
		"absolute target": ask("GET http://other/a") + last,
		"OPTIONS *":       "OPTIONS * HTTP/1.1\r\nHost: h\r\n\r\n" + last,
		"CONNECT":         "CONNECT other:443 HTTP/1.1\r\nHost: other:443\r\n\r\n" + last,
		"unclean path":    ask("GET //loop") + ask("GET /x/../loop") + last,
		"other method":    ask("POST /loop", "Content-Length: 0") + last,
		"file":            ask("GET /file") + last,
		"trailer":         ask("GET /trailer") + last,
		"panic":           ask("GET /") + ask("GET /panic"),
		"short body":      ask("GET /short"),
		"deadline":        ask("POST /deadline", "Content-Length: 1"),
		"write deadline":  ask("GET /") + ask("GET /late"),
		"hijack":          ask("GET /") + ask("GET /hijack") + "not HTTP\x00!",
		"bad port":        ask("GET http://other:port/"),
	}
	date := regexp.MustCompile("\r\nDate: [^\r]*")
	transcript := func(t *testing.T, addr net.Addr, requests string) string {
		c := dialFallback(t, addr)
		defer c.Hangup()
		c.Send(requests)
		return date.ReplaceAllString(c.rest(), "")
	}
	promises := netHTTPPromises(t)
	reference := httptest.NewServer(promises)
	defer reference.Close()
	want := make(map[string]string)
	for name, requests := range conversations {
		want[name] = transcript(t, reference.Listener.Addr(), requests)
		require.NotEmpty(t, want[name], name)
	}
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		ln := listenWith(t, b, http1.Config{Fallback: promises}, reactor.ListenConfig{})
		for name, requests := range conversations {
			assert.Equal(t, want[name], transcript(t, ln.Addr(), requests), name)
		}
	})
}

func echoQueryAndBody(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = fmt.Fprintf(w, "fallback %s%s", r.URL.RawQuery, body)
}

func TestLoopAndFallbackAnswerInOrder(t *testing.T) {
	eachFallback(t, http1.Config{}, echoQueryAndBody, func(t *testing.T, c *fallbackClient) {
		var requests strings.Builder
		for i := range 200 {
			requests.WriteString(ask(fmt.Sprint("GET /loop?", i)) + ask(fmt.Sprint("GET /other?", i)))
			requests.WriteString(ask("POST /other", "Transfer-Encoding: chunked") + fmt.Sprintf("4\r\n%04d\r\n0\r\n\r\n", i))
		}
		c.Send(requests.String())
		c.CloseWrite()
		for i := range 200 {
			c.expect(200, fmt.Sprint("loop ", i))
			c.expect(200, fmt.Sprint("fallback ", i))
			c.expect(200, fmt.Sprintf("fallback %04d", i))
		}
		assert.Empty(t, c.rest())
	})
}

func TestWithoutAFallbackTheRestIsRefusedAsByAServeMux(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		c := dialFallback(t, listenWith(t, b, http1.Config{}, reactor.ListenConfig{}).Addr())
		c.Send(ask("GET /other") + ask("POST /loop", "Content-Length: 0") + ask("GET /./loop"))
		c.expect(404, "not found")
		assert.Equal(t, "GET, HEAD", c.expect(405, "").Header.Get("Allow"))
		assert.Equal(t, "/loop", c.expect(307, "").Header.Get("Location"))
	})
}

func TestFallbackNeverSeesARequestThatTheParserRefuses(t *testing.T) {
	never := func(http.ResponseWriter, *http.Request) { t.Error("the fallback was called") }
	eachFallback(t, http1.Config{MaxBody: 10}, never, func(t *testing.T, first *fallbackClient) {
		for request, status := range map[string]int{
			ask("POST /", "Content-Length: 1\r\nContent-Length: 1") + "a":                  400,
			ask("POST /", "Content-Length: 5\r\nTransfer-Encoding: chunked") + "0\r\n\r\n": 400,
			ask("POST /", "Transfer-Encoding: chunked") + "1\r\na\r\nzz\r\n":               400,
			ask("POST /", "A: b\r\n c"):                                                    400,
			ask("POST /", "Content-Length: 11"):                                            413,
		} {
			c := dialFallback(t, first.listener.Addr())
			c.Send(request)
			assert.True(t, c.expect(status, "").Close, request)
			assert.Empty(t, c.rest())
		}
	})
}

func TestFallbackBodyThatGoesWrongLaterIsRefused(t *testing.T) {
	for rest, status := range map[string]int{"zz\r\n": 400, "100000\r\n" + strings.Repeat("a", 1<<20): 413} {
		readErrors := make(chan error, 1)
		eachFallback(t, http1.Config{MaxFallbackBody: 10}, func(_ http.ResponseWriter, r *http.Request) {
			_, err := io.ReadAll(r.Body)
			readErrors <- err
		}, func(t *testing.T, c *fallbackClient) {
			c.Send(ask("POST /", "Transfer-Encoding: chunked\r\nExpect: 100-continue"))
			c.expect(100, "")
			c.Send("1\r\na\r\n" + rest)
			assert.True(t, c.expect(status, "").Close)
			assert.Empty(t, c.rest())
			err := testkit.Receive(t, readErrors)
			require.Error(t, err)
			_, tooLarge := errors.AsType[*http.MaxBytesError](err)
			assert.Equal(t, status == 413, tooLarge, err)
		})
	}
}

func TestFallbackThatHasBegunToAnswerMeetsTheEndOfABadBody(t *testing.T) {
	eachFallback(t, http1.Config{}, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		assert.NoError(t, errors.Join(control.EnableFullDuplex(), control.Flush()))
		_, err := io.ReadAll(r.Body)
		_, _ = fmt.Fprint(w, err)
	}, func(t *testing.T, c *fallbackClient) {
		c.Send(ask("POST /", "Transfer-Encoding: chunked"))
		response := c.head("GET", 200)
		c.Send("zz\r\n" + ask("GET /loop"))
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		assert.Equal(t, io.ErrUnexpectedEOF.Error(), string(body))
		assert.Empty(t, c.rest())
	})
}

// net/http gives up on a trailer of over 4 KiB, and would read it as the next request.
func TestWhatNetHTTPLeavesOfARequestIsNeverServed(t *testing.T) {
	eachFallback(t, http1.Config{}, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		assert.NoError(t, errors.Join(control.EnableFullDuplex(), control.Flush()))
		echoQueryAndBody(w, r)
	}, func(t *testing.T, c *fallbackClient) {
		c.Send(ask("POST /?first", "Transfer-Encoding: chunked") + "0\r\nA: " + strings.Repeat("a", 5000) + "\r\n\r\n")
		c.Send("GET /?second HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n")
		c.expect(200, "fallback first")
		if _, err := c.in.Peek(1); err == nil {
			c.expect(200, "fallback second")
		}
		assert.Empty(t, c.rest())
	})
}

func TestFallbackStreamsBothWaysInBoundedMemory(t *testing.T) {
	data := conntest.Noise(2, 8<<20)
	eachFallback(t, http1.Config{MaxFallbackBody: -1}, func(w http.ResponseWriter, r *http.Request) {
		assert.NoError(t, http.NewResponseController(w).EnableFullDuplex())
		_, err := io.Copy(w, r.Body)
		assert.NoError(t, err)
	}, func(t *testing.T, c *fallbackClient) {
		poured := c.Pour(append([]byte(ask("POST /", fmt.Sprint("Content-Length: ", len(data)))), data...))
		body := c.head("GET", 200).Body
		require.NoError(t, conntest.Verify(body, data))
		require.NoError(t, body.Close())
		require.NoError(t, testkit.Receive(t, poured))
		c.Send(ask("GET /loop"))
		c.expect(200, "loop")
	})
}

func TestClientReadsTheFallbacksRefusalOfALargeUpload(t *testing.T) {
	eachFallback(t, http1.Config{MaxFallbackBody: -1}, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no", http.StatusForbidden)
	}, func(t *testing.T, c *fallbackClient) {
		c.Send(ask("POST /", "Content-Length: 8000000") + strings.Repeat("a", 8_000_000))
		assert.True(t, c.expect(403, "no").Close)
		assert.Empty(t, c.rest())
		_ = goleak.Find() // It waits a while, as net/http's goroutine does after such a refusal.
	})
}

func TestFallbacksContextEndsWhenTheClientGoes(t *testing.T) {
	for _, leave := range []func(*conntest.Peer){(*conntest.Peer).Hangup, (*conntest.Peer).Reset} {
		ended := make(chan error, 1)
		eachFallback(t, http1.Config{}, func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			ended <- r.Context().Err()
		}, func(t *testing.T, c *fallbackClient) {
			c.Send(ask("GET /"))
			c.head("GET", 200)
			leave(c.Peer)
			require.ErrorIs(t, testkit.Receive(t, ended), context.Canceled)
			testkit.Eventually(t, "it is closed", func() bool { return c.listener.Stats().Open == 0 })
		})
	}
}

func TestConfigureFallbackSetsTheContext(t *testing.T) {
	type key struct{}
	cfg := http1.Config{ConfigureFallback: func(s *http.Server) {
		s.BaseContext = func(net.Listener) context.Context { return context.WithValue(context.Background(), key{}, "base") }
	}}
	eachFallback(t, cfg, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.Context().Value(key{}), " ", r.RemoteAddr)
	}, func(_ *testing.T, c *fallbackClient) {
		c.Send(ask("GET /"))
		c.expect(200, "base "+c.LocalAddr().String())
	})
}

func TestShutdownLetsTheFallbackFinish(t *testing.T) {
	running, finish := make(chan struct{}), make(chan struct{})
	eachFallback(t, http1.Config{}, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			running <- struct{}{}
			<-finish
			assert.NoError(t, r.Context().Err())
		}
		_, _ = io.WriteString(w, "done")
	}, func(t *testing.T, busy *fallbackClient) {
		busy.Send(ask("GET /slow"))
		testkit.Receive(t, running)
		idle := dialFallback(t, busy.listener.Addr())
		idle.Send(ask("GET /"))
		idle.expect(200, "done")

		drained := busy.listener.Drain(testkit.WaitLimit)
		assert.Empty(t, idle.rest())
		finish <- struct{}{}
		assert.True(t, busy.expect(200, "done").Close)
		assert.Empty(t, busy.rest())
		idle.Hangup()
		busy.Hangup()
		cutShort, err := drained.Wait(t.Context())
		require.NoError(t, err)
		assert.Zero(t, cutShort)
	})
}

func TestTimeoutsSpareASlowFallbackAndNotAStalledClient(t *testing.T) {
	testkit.CheckLeaks(t)
	proceed, readErrors := make(chan struct{}), make(chan error, 1)
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(handlerWithLoopRoute(t, http1.Config{Fallback: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		<-proceed
		_, err := io.ReadAll(r.Body)
		readErrors <- err
	})}), reactor.ConnConfig{})

	peer.Send(ask("POST /", "Content-Length: 2\r\nExpect: 100-continue"))
	sim.Advance(time.Hour)
	close(proceed)
	peer.Expect("HTTP/1.1 100 Continue\r\n\r\n")
	peer.Send("a")
	sim.Advance(59 * time.Second)
	assert.Empty(t, peer.Received())
	sim.Advance(2 * time.Second)
	peer.Expect("HTTP/1.1 408 ")
	assert.ErrorIs(t, testkit.Receive(t, readErrors), os.ErrDeadlineExceeded)
}

func TestHijackedConnectionOutlivesTheTimeouts(t *testing.T) {
	testkit.CheckLeaks(t)
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(handlerWithLoopRoute(t, http1.Config{Fallback: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		nc, rw, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			_, _ = rw.Reader.WriteTo(nc)
			_ = nc.Close()
		}
	})}), reactor.ConnConfig{})

	peer.Send(ask("POST /", "Content-Length: 100") + "early")
	peer.Expect("early")
	sim.Advance(time.Hour)
	peer.Send("late")
	peer.Expect("late")
	peer.CloseWrite()
	sim.Await(peer.Closed)
	assert.NoError(t, peer.Err())
}

// After a read deadline, net/http keeps the connection and takes the body for the next request's start.
func TestBodyThatNetHTTPGaveUpOnNeverJoinsTheNextRequest(t *testing.T) {
	const body = "GET /next HTTP/1.1\r\nSmuggled: yes\r\nJunk: "
	testkit.CheckLeaks(t)
	sent := make(chan struct{})
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(handlerWithLoopRoute(t, http1.Config{Fallback: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Smuggled"))
		control := http.NewResponseController(w)
		assert.NoError(t, errors.Join(control.EnableFullDuplex(), control.SetReadDeadline(time.Now()), control.Flush()))
		<-sent
	})}), reactor.ConnConfig{})

	peer.Send(ask("POST /", fmt.Sprint("Content-Length: ", len(body))))
	peer.Expect("HTTP/1.1 200 OK")
	peer.Send(body + ask("GET /next"))
	close(sent)
	peer.CloseWrite()
	sim.Await(peer.Closed)
	assert.NotContains(t, peer.Received(), "HTTP/1.1")
}

func TestFallbackSeesTheAddressesOfAProxyHeader(t *testing.T) {
	cfg := http1.Config{Fallback: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.RemoteAddr, " ", r.Context().Value(http.LocalAddrContextKey))
	})}
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		var listen reactor.ListenConfig
		listen.Prefaces = []reactor.Preface{codec.Proxy(netip.MustParsePrefix("127.0.0.0/8"))}
		c := dialFallback(t, listenWith(t, b, cfg, listen).Addr())
		c.Send("PROXY TCP4 192.0.2.1 192.0.2.2 1000 80\r\n" + ask("GET /"))
		c.expect(200, "192.0.2.1:1000 192.0.2.2:80")
	})
}
