package http1_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/http1"
)

// secureClient is a client of a server with TLS, on one connection.
type secureClient struct {
	t         *testing.T
	proto     string
	transport *http.Transport
	listener  *reactor.Listener
}

// eachProtocol runs test by HTTP/1.1 and by HTTP/2, between which a handler should see no difference.
func eachProtocol(t *testing.T, cfg http1.Config, test func(*testing.T, *secureClient)) {
	for _, proto := range []string{"HTTP/1.1", "HTTP/2.0"} {
		t.Run(proto[5:], func(t *testing.T) { withProtocol(t, proto, cfg, test) })
	}
}

func withProtocol(t *testing.T, proto string, cfg http1.Config, test func(*testing.T, *secureClient)) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		var listen reactor.ListenConfig
		listen.TLS = conntest.SelfSigned()
		listen.TLS.NextProtos = []string{"h2", "http/1.1"}
		transport := &http.Transport{
			TLSClientConfig:   conntest.SelfSigned(),
			ForceAttemptHTTP2: proto == "HTTP/2.0", MaxConnsPerHost: 1,
		}
		defer transport.CloseIdleConnections()
		test(t, &secureClient{t, proto, transport, listenWith(t, b, cfg, listen)})
	})
}

func (c *secureClient) request(method, target string, body io.Reader) *http.Request {
	r, err := http.NewRequestWithContext(c.t.Context(), method, "https://"+c.listener.Addr().String()+target, body)
	require.NoError(c.t, err)
	return r
}

func (c *secureClient) try(r *http.Request) (reply, error) {
	response, err := c.transport.RoundTrip(r) //nolint:bodyclose // See reply.
	return reply{response}, err
}

func (c *secureClient) begin(r *http.Request) reply {
	c.t.Helper()
	response, err := c.try(r)
	require.NoError(c.t, err)
	require.Equal(c.t, c.proto, response.Proto)
	return response
}

func (c *secureClient) expect(r *http.Request, status int) (reply, string) {
	c.t.Helper()
	response := c.begin(r)
	body, err := io.ReadAll(response.Body)
	require.NoError(c.t, errors.Join(err, response.Body.Close()))
	require.Equal(c.t, status, response.StatusCode, "%.200s", body)
	return response, string(body)
}

func catchAll(handler func(http1.Response, *http1.Request)) http1.Config {
	return http1.Config{Routes: []http1.Route{{Pattern: "/", Handler: handler}}}
}

func TestEitherProtocolBringsTheWholeRequest(t *testing.T) {
	eachProtocol(t, catchAll(func(w http1.Response, r *http1.Request) {
		_, secure := w.Conn().TLS()
		_ = w.Header("Link", "</a>")
		_ = w.Inform(http.StatusEarlyHints)
		_, _ = fmt.Fprintf(w, "%s %s %s %s %s %s %s %v", r.Proto, r.Method, r.Path, r.Query, r.Header.Get("A"), r.Body, r.Trailer.Get("Sum"), secure)
		_ = w.Trailer("Done", "yes")
	}), func(t *testing.T, c *secureClient) {
		var hints []string
		r := c.request("PUT", "/a%20b?c", io.MultiReader(strings.NewReader("bo"), strings.NewReader("dy")))
		r.Header.Set("A", "b")
		r.Trailer = http.Header{"Sum": {"4"}}
		r = r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
			Got1xxResponse: func(_ int, h textproto.MIMEHeader) error { hints = h["Link"]; return nil },
		}))
		response, body := c.expect(r, 200)
		assert.Equal(t, c.proto+" PUT /a b c b body 4 true", body)
		assert.Equal(t, "yes", response.Trailer.Get("Done"))
		assert.Equal(t, []string{"</a>"}, hints)

		response, body = c.expect(c.request("HEAD", "/loop", nil), 200)
		assert.Empty(t, body)
		assert.EqualValues(t, len("loop "), response.ContentLength)
	})
}

func TestEitherProtocolReachesTheFallbackWithItsTLSState(t *testing.T) {
	eachProtocol(t, http1.Config{MaxBody: 10, Fallback: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err != nil {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		_, _ = fmt.Fprint(w, r.Proto, " ", r.TLS.HandshakeComplete)
	})}, func(t *testing.T, c *secureClient) {
		_, body := c.expect(c.request("GET", "/", nil), 200)
		assert.Equal(t, c.proto+" true", body)
		for _, target := range []string{"/", "/loop"} {
			c.expect(c.request("GET", target, strings.NewReader("eleven more")), 413)
			c.expect(c.request("GET", target, io.MultiReader(strings.NewReader("eleven more"))), 413)
		}
	})
}

func TestEitherProtocolStreamsBothWays(t *testing.T) {
	data := conntest.Noise(3, 3<<20)
	eachProtocol(t, http1.Config{Routes: []http1.Route{{Pattern: "/", Streamed: true, MaxBody: -1, Handler: func(w http1.Response, _ *http1.Request) {
		w.Later(http1.Events{
			OnBody: func(w http1.Response, piece []byte) {
				assert.True(t, w.Writable())
				_, _ = w.Write(piece)
				w.PauseBody()
				w.Conn().AfterFunc(0, w.ResumeBody)
			},
			OnBodyEnd: func(w http1.Response, _ http1.Fields) { _ = w.End() },
		})
	}}}}, func(t *testing.T, c *secureClient) {
		for _, body := range []io.Reader{bytes.NewReader(data), io.MultiReader(bytes.NewReader(data))} {
			_, echoed := c.expect(c.request("POST", "/", body), 200)
			assert.True(t, echoed == string(data))
		}
	})
}

func TestEitherProtocolPacesAnEndlessResponseAndCancelsIt(t *testing.T) {
	cancelled := make(chan error, 1)
	fill := func(w http1.Response) {
		for w.Writable() {
			_, _ = w.Write(make([]byte, 10_000))
		}
	}
	eachProtocol(t, catchAll(func(w http1.Response, _ *http1.Request) {
		w.Later(http1.Events{OnDrain: fill, OnCancel: func(_ http1.Response, err error) { cancelled <- err }})
		fill(w)
	}), func(t *testing.T, c *secureClient) {
		body := c.begin(c.request("GET", "/", nil)).Body
		_, err := io.CopyN(io.Discard, body, 2<<20)
		require.NoError(t, errors.Join(err, body.Close()))
		require.Error(t, testkit.Receive(t, cancelled))

		c.expect(c.request("HEAD", "/", nil), 200)
		require.ErrorIs(t, testkit.Receive(t, cancelled), http.ErrBodyNotAllowed)
	})
}

func TestEitherProtocolSendsAFileThatIsClosedAtOnce(t *testing.T) {
	data, name := conntest.Noise(4, 1<<20), filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, data, 0o600))
	eachProtocol(t, catchAll(func(w http1.Response, r *http1.Request) {
		f, err := os.Open(name)
		if assert.NoError(t, err) {
			_ = w.SendFile(http.StatusOK, f, 5, int64(len(data)-5+len(r.Query)))
			assert.NoError(t, f.Close())
		}
	}), func(t *testing.T, c *secureClient) {
		_, body := c.expect(c.request("GET", "/", nil), 200)
		assert.True(t, body == string(data[5:]))

		response, err := c.try(c.request("GET", "/?beyond", nil))
		if err == nil {
			_, err = io.ReadAll(response.Body)
		}
		assert.Error(t, err)
	})
}

func TestEitherProtocolEndsAnEventStreamAtShutdown(t *testing.T) {
	eachProtocol(t, catchAll(func(w http1.Response, _ *http1.Request) {
		w.Later(http1.Events{})
		_ = w.WriteEvent(http1.Event{Data: []byte("first")})
	}), func(t *testing.T, c *secureClient) {
		events := bufio.NewReader(c.begin(c.request("GET", "/", nil)).Body)
		line, err := events.ReadString('\n')
		require.NoError(t, err)
		assert.Equal(t, "data: first\n", line)

		drained := c.listener.Drain(testkit.WaitLimit)
		_, err = io.ReadAll(events)
		require.NoError(t, err)
		c.transport.CloseIdleConnections()
		cutShort, err := drained.Wait(t.Context())
		require.NoError(t, err)
		assert.Zero(t, cutShort)
	})
}

func TestHTTP2ServesRequestsOfOneConnectionAtOnce(t *testing.T) {
	const requests = 20
	var waiting []http1.Response
	withProtocol(t, "HTTP/2.0", catchAll(func(w http1.Response, _ *http1.Request) {
		w.Later(http1.Events{})
		waiting = append(waiting, w)
		if len(waiting) == requests {
			for _, w := range waiting {
				assert.NoError(t, w.Send(http.StatusNoContent, nil))
			}
			waiting = nil
		}
	}), func(t *testing.T, c *secureClient) {
		var clients sync.WaitGroup
		for range requests {
			clients.Go(func() { c.expect(c.request("GET", "/", nil), 204) })
		}
		clients.Wait()
		assert.EqualValues(t, 1, c.listener.Stats().Accepted)
	})
}

func TestHTTP2ResetsOnlyTheStreamThatFails(t *testing.T) {
	withProtocol(t, "HTTP/2.0", catchAll(func(w http1.Response, r *http1.Request) {
		switch string(r.Path) {
		case "/panic":
			panic("oops")
		case "/abort":
			w.Abort(nil)
		default:
			assert.Error(t, w.Upgrade("other", reactor.BaseHandler{}))
		}
	}), func(t *testing.T, c *secureClient) {
		for _, target := range []string{"/panic", "/abort"} {
			_, err := c.try(c.request("GET", target, nil))
			require.ErrorContains(t, err, "INTERNAL_ERROR")
		}
		c.expect(c.request("GET", "/upgrade", nil), 500)
		c.expect(c.request("GET", "/loop", nil), 200)
		assert.EqualValues(t, 1, c.listener.Stats().Accepted)
	})
}

func TestHTTP2TimesOutAStalledBody(t *testing.T) {
	withProtocol(t, "HTTP/2.0", http1.Config{StallTimeout: 200 * time.Millisecond}, func(t *testing.T, c *secureClient) {
		body, never := io.Pipe()
		defer func() { _ = never.Close() }()
		r := c.request("GET", "/loop", body)
		r.ContentLength = 1
		c.expect(r, 408)
	})
}

func TestHTTP2CancelsWhatIsWaitingWhenTheConnectionEnds(t *testing.T) {
	cancelled := make(chan error, 1)
	withProtocol(t, "HTTP/2.0", catchAll(func(w http1.Response, _ *http1.Request) {
		w.Later(http1.Events{OnCancel: func(_ http1.Response, err error) { cancelled <- err }})
		w.Conn().Abort(context.DeadlineExceeded)
	}), func(t *testing.T, c *secureClient) {
		_, err := c.try(c.request("POST", "/", nil))
		require.Error(t, err)
		assert.ErrorIs(t, testkit.Receive(t, cancelled), context.DeadlineExceeded)
	})
}

func TestEitherProtocolTellsARunningFallbackOfShutdown(t *testing.T) {
	eachProtocol(t, http1.Config{
		ConfigureFallback: func(s *http.Server) {
			ctx, cancel := context.WithCancel(context.Background())
			s.BaseContext = func(net.Listener) context.Context { return ctx }
			s.RegisterOnShutdown(cancel)
		},
		Fallback: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}),
	}, func(t *testing.T, c *secureClient) {
		body := c.begin(c.request("GET", "/", nil)).Body
		c.listener.Drain(testkit.WaitLimit)
		_, err := io.ReadAll(body)
		assert.NoError(t, err)
	})
}

func TestEitherProtocolWaitsForTheEndOfAResponseThatHasAllItsBytes(t *testing.T) {
	responses, ended := make(chan func(), 1), make(chan error, 1)
	eachProtocol(t, catchAll(func(w http1.Response, _ *http1.Request) {
		w.Later(http1.Events{})
		_ = w.Begin(http.StatusOK, 1)
		_, _ = w.Write([]byte("a"))
		loop := w.Conn().Handle()
		responses <- func() { _ = loop.Do(func(*reactor.Conn) { ended <- w.End() }) }
	}), func(t *testing.T, c *secureClient) {
		body := c.begin(c.request("GET", "/", nil)).Body
		_, _ = body.Read(make([]byte, 1)) // It may bring the end with it.
		testkit.Receive(t, responses)()
		require.NoError(t, testkit.Receive(t, ended))
		_, err := io.ReadAll(body)
		assert.NoError(t, err)
	})
}

// Closing a file of /proc or FUSE waits for whoever is using its descriptor.
func TestEitherProtocolSendsAPolledFileThatIsClosedAtOnce(t *testing.T) {
	testkit.NeedsLinux(t, "/proc")
	const size = 10_000
	eachProtocol(t, catchAll(func(w http1.Response, _ *http1.Request) {
		f, err := os.Open("/proc/kallsyms")
		if assert.NoError(t, err) {
			assert.NoError(t, errors.Join(w.SendFile(http.StatusOK, f, 0, size), f.Close()))
		}
	}), func(t *testing.T, c *secureClient) {
		_, body := c.expect(c.request("GET", "/", nil), 200)
		assert.Len(t, body, size)
	})
}

func TestHTTP2KeepsTheLimitOfParseForm(t *testing.T) {
	withProtocol(t, "HTTP/2.0", http1.Config{MaxFallbackBody: -1, Fallback: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.ParseForm())
	})}, func(t *testing.T, c *secureClient) {
		r := c.request("POST", "/", strings.NewReader(strings.Repeat("a", 10<<20+1)))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		_, body := c.expect(r, 200)
		assert.Contains(t, body, "too large")
	})
}

func TestHTTP2CountsAnUnreadResponseAsBuffered(t *testing.T) {
	const size = 16 << 20
	buffered := func(c *secureClient) (n int) {
		_, body := c.expect(c.request("GET", "/buffered", nil), 200)
		_, _ = fmt.Sscan(body, &n)
		return n
	}
	withProtocol(t, "HTTP/2.0", catchAll(func(w http1.Response, r *http1.Request) {
		if string(r.Path) == "/buffered" {
			_, _ = fmt.Fprint(w, w.Conn().Loop().Stats().Buffered)
		} else {
			_ = w.Send(http.StatusOK, make([]byte, size))
		}
	}), func(t *testing.T, c *secureClient) {
		unread := c.begin(c.request("GET", "/", nil)).Body
		testkit.Eventually(t, "it is counted", func() bool { return buffered(c) >= size })
		require.NoError(t, unread.Close())
		testkit.Eventually(t, "it is let go", func() bool { return buffered(c) < size })
	})
}

func TestHTTP2SparesARouteTheFallbacksWriteTimeout(t *testing.T) {
	const timeout = 200 * time.Millisecond
	cfg := catchAll(func(w http1.Response, _ *http1.Request) {
		w.Later(http1.Events{})
		w.Conn().AfterFunc(timeout*3/2, func() { _ = w.Send(http.StatusOK, nil) })
	})
	cfg.ConfigureFallback = func(s *http.Server) { s.WriteTimeout = timeout }
	withProtocol(t, "HTTP/2.0", cfg, func(_ *testing.T, c *secureClient) { c.expect(c.request("GET", "/", nil), 200) })
}

func TestShutdownDoesNotWaitForASilentClientOfHTTP2(t *testing.T) {
	withProtocol(t, "HTTP/2.0", http1.Config{HeaderTimeout: -1}, func(t *testing.T, c *secureClient) {
		settings := conntest.SelfSigned()
		settings.NextProtos, settings.MaxVersion = []string{"h2"}, tls.VersionTLS12 // The server finishes first.
		silent, err := tls.Dial("tcp", c.listener.Addr().String(), settings)
		require.NoError(t, err)
		drained := c.listener.Drain(testkit.WaitLimit)
		_, err = io.ReadAll(silent)
		require.NoError(t, errors.Join(err, silent.Close()))
		cutShort, err := drained.Wait(t.Context())
		require.NoError(t, err)
		assert.Zero(t, cutShort)
	})
}
