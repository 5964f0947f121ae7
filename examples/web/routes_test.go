package main

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

func TestEchoTakesAnyMethodAndSizeAndIsNeverAPage(t *testing.T) {
	page := "<html><script>alert(1)</script>"
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		url := "http://" + servetest.Start(t, b).Addr + "/echo"
		for method, body := range map[string]string{"GET": "", "POST": page, "PURGE": "x", "PUT": strings.Repeat(page, 1<<20)} {
			got := fetch(t, method, url, body)
			assert.Equal(t, http.StatusOK, got.status, method)
			assert.True(t, got.body == body, "%s: %d bytes of %d", method, len(got.body), len(body))
			assert.Equal(t, "application/octet-stream", got.header.Get("Content-Type"))
			assert.Equal(t, "nosniff", got.header.Get("X-Content-Type-Options"))
		}
	})
}

func TestEchoStreamsAndKeepsItsConnection(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		peer := servetest.Dial(t, servetest.Start(t, b).Addr)
		in := bufio.NewReader(peer)
		var body io.Reader
		expectHead := func(method string, status int) http.Header {
			t.Helper()
			resp, err := http.ReadResponse(in, &http.Request{Method: method}) //nolint:bodyclose // It holds nothing.
			require.NoError(t, err)
			require.Equal(t, status, resp.StatusCode)
			body = resp.Body
			return resp.Header
		}
		expectRest := func(want string) {
			t.Helper()
			got, err := io.ReadAll(body)
			require.NoError(t, err)
			require.Equal(t, want, string(got))
		}

		peer.Send("HEAD /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nbody")
		assert.Equal(t, "4", expectHead("HEAD", 200).Get("Content-Length"))

		peer.Send("POST /echo HTTP/1.0\r\nConnection: Keep-Alive\r\nContent-Length: 3\r\n\r\nold")
		assert.Equal(t, "keep-alive", expectHead("POST", 200).Get("Connection"))
		expectRest("old")

		peer.Send("PUT /echo HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n")
		expectHead("PUT", 100)
		peer.Send("5\r\nfirst\r\n")
		expectHead("PUT", 200)
		first, err := io.ReadAll(io.LimitReader(body, 5))
		require.NoError(t, err)
		assert.Equal(t, "first", string(first))
		peer.Send("4\r\nlast\r\n0\r\nChecksum: 1\r\n\r\nGET / HTTP/1.1\r\nHost: a\r\n\r\n")
		expectRest("last")

		expectHead("GET", 200)
		expectRest("Hello, World!")
	})
}

// simulate returns a Sim, and a function that connects a client to the site on it.
func simulate(t *testing.T, cfg reactor.Config) (*reactortest.Sim, func(reactor.ConnConfig) *reactortest.Peer) {
	sim := reactortest.New(t, cfg)
	site, err := newSite(sim.Loop().Group(), "")
	require.NoError(t, err)
	return sim, func(cfg reactor.ConnConfig) *reactortest.Peer { return sim.Accept(site, cfg) }
}

func TestHotRoutesAllocateNothing(t *testing.T) {
	for name, route := range map[string]struct{ opening, input, answer string }{
		"/":     {"", "GET / HTTP/1.1\r\nHost: a\r\n\r\n", "Hello, World!"},
		"/echo": {"", "PUT /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nping", "ping"},
		"/ws":   {handshake("/ws"), masked("ping"), "ping"},
		"/chat": {handshake("/chat"), masked("ping"), "ping"},
	} {
		t.Run(name, func(t *testing.T) {
			_, connect := simulate(t, reactor.Config{})
			peer := connect(reactor.ConnConfig{})
			peer.Send(route.opening)
			// The simulator allocates a little for each packet, so one packet carries many inputs.
			const inputs, runs = 200, 20
			packet := strings.Repeat(route.input, inputs)
			allocs := testing.AllocsPerRun(runs, func() { peer.Send(packet) })
			assert.Equal(t, inputs*(runs+1), strings.Count(peer.Received(), route.answer))
			if !race.Enabled { // There a sync.Pool drops things.
				assert.Less(t, allocs, inputs/2.0)
			}
		})
	}
}
