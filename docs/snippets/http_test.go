package snippets_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/http1"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

func greet(w http1.Response, r *http1.Request) {
	w.Header("Cache-Control", "no-store")
	w.Send(http.StatusOK, r.Header.Get("User-Agent"))
}

func serveSite(group *reactor.Group, addr string, mux http.Handler) (*reactor.Listener, error) {
	site, err := http1.New(http1.Config{
		Routes:   []http1.Route{{Pattern: "GET /agent", Handler: greet}},
		Fallback: mux, // Any http.Handler.
	})
	if err != nil {
		return nil, err
	}
	return group.Listen("tcp", addr, site, reactor.ListenConfig{})
}

func TestSiteServesRoutesAndTheFallback(t *testing.T) {
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		ln, err := serveSite(group, "127.0.0.1:0", http.NotFoundHandler())
		require.NoError(t, err)
		c := connect(t, ln.Addr())
		_, err = io.WriteString(c, "GET /agent HTTP/1.1\r\nHost: h\r\nUser-Agent: me\r\n\r\nGET / HTTP/1.0\r\n\r\n")
		require.NoError(t, err)
		both, err := io.ReadAll(c)
		require.NoError(t, err)
		assert.Contains(t, string(both), "\r\n\r\nmeHTTP/1.0 404 ")
	})
}

func findUser(_ context.Context, id string) ([]byte, error) { return []byte("user " + id), nil }

func showUser(w http1.Response, r *http1.Request) {
	id := string(r.Query) // A copy: the request is only lent.
	w.Later(http1.Events{})
	reactor.Offload(w.Conn(), nil, func(ctx context.Context) ([]byte, error) {
		return findUser(ctx, id) // Off the loop, so it may block.
	}, func(user []byte, err error) {
		if err != nil { // On the loop again.
			w.Send(http.StatusBadGateway, nil)
			return
		}
		w.Send(http.StatusOK, user)
	})
}

var checksum = http1.Route{
	Pattern: "PUT /checksum", Streamed: true, MaxBody: 1 << 40,
	Handler: func(w http1.Response, _ *http1.Request) {
		sum := sha256.New()
		w.Later(http1.Events{
			OnBody: func(_ http1.Response, piece []byte) { sum.Write(piece) },
			OnBodyEnd: func(w http1.Response, _ http1.Fields) {
				w.Send(http.StatusOK, fmt.Appendf(nil, "%x\n", sum.Sum(nil)))
			},
		})
	},
}

func count(w http1.Response, _ *http1.Request) {
	next := 0
	fill := func(w http1.Response) {
		for ; next < 100_000 && w.Writable(); next++ {
			fmt.Fprintln(w, next)
		}
		if next == 100_000 {
			w.End()
		}
	}
	w.Later(http1.Events{OnDrain: fill})
	fill(w)
}

func ticks(w http1.Response, _ *http1.Request) {
	w.Later(http1.Events{})
	var tick func()
	tick = func() {
		if w.WriteEvent(http1.Event{Data: []byte("tick")}) == nil { // It fails once the stream has ended.
			w.Conn().AfterFunc(time.Second, tick)
		}
	}
	tick()
}

// ask sends a request of HTTP/1.0, whose responses have no chunks.
func ask(t *testing.T, route http1.Route, request string) (*reactortest.Sim, *reactortest.Peer) {
	site, err := http1.New(http1.Config{Routes: []http1.Route{route}})
	require.NoError(t, err)
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(site, reactor.ConnConfig{})
	peer.Send(request)
	return sim, peer
}

func TestRoutesOfTheHTTPPage(t *testing.T) {
	for _, c := range []struct {
		route           http1.Route
		request, ending string
	}{
		{http1.Route{Pattern: "/", Handler: showUser}, "GET /?7 HTTP/1.0\r\n\r\n", "user 7"},
		{checksum, "PUT /checksum HTTP/1.0\r\nContent-Length: 3\r\n\r\nabc", fmt.Sprintf("%x\n", sha256.Sum256([]byte("abc")))},
		{http1.Route{Pattern: "/", Handler: count}, "GET / HTTP/1.0\r\n\r\n", "\n99998\n99999\n"},
	} {
		t.Run(c.request[:6], func(t *testing.T) {
			sim, peer := ask(t, c.route, c.request)
			sim.Await(peer.EOF)
			assert.True(t, strings.HasSuffix(peer.Received(), c.ending))
		})
	}
}

func TestTicksLastUntilTheClientGoes(t *testing.T) {
	sim, peer := ask(t, http1.Route{Pattern: "/", Handler: ticks}, "GET / HTTP/1.0\r\n\r\n")
	sim.Advance(2 * time.Second)
	assert.Equal(t, 3, strings.Count(peer.Received(), "data: tick\n\n"))
	peer.CloseWrite()
	assert.True(t, peer.Closed())
}
