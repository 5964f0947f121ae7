package http1_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/http1"
)

// workloads are the requests that must cost no allocation.
var workloads = []struct{ name, request string }{
	{"plain", ask("GET /hello")},
	{"HEAD", ask("HEAD /hello")},
	{"escaped path", ask("GET /%68ello?a=b")},
	{"body", post("/mirror", "body")},
	{"body of many reads", post("/hello", string(make([]byte, 200<<10)))},
	{"chunks", ask("POST /mirror", inChunks) + chunk("a") + chunk("b") + lines("0", "Sum: 1")},
	{"streamed", ask("POST /relay", inChunks, expect100) + chunk("a") + chunk("b") + lastChunk},
	{"later", ask("GET /later")},
	{"fields", ask("GET /fields", "Accept: a, b", "Accept: c", "Id: 7")},
	{"events", ask("GET /events")},
}

// workloadRoutes serve one connection at a time.
func workloadRoutes() []http1.Route {
	var held http1.Response
	answerHeld := func() { greet(held, nil) }
	return []http1.Route{
		{Pattern: "/later", Handler: func(w http1.Response, _ *http1.Request) {
			held = w
			w.Later(http1.Events{})
			_ = w.Conn().Loop().Execute(answerHeld)
		}},
		{Pattern: "/fields", Handler: func(w http1.Response, r *http1.Request) {
			for name, value := range r.Header.All() {
				_ = w.Header(string(name), string(value))
			}
			for value := range r.Header.Values("accept") {
				_ = w.Header("Accepted", string(value))
			}
			if r.Header.HasToken("Accept", "c") {
				_ = w.Send(200, r.Header.Get("id"))
			}
		}},
		{Pattern: "/events", Handler: func(w http1.Response, r *http1.Request) {
			_ = w.WriteEvent(http1.Event{Type: "path", Data: r.Path})
		}},
	}
}

// repeater returns a function that sends request and reads its response, and allocates nothing itself.
func repeater(t testing.TB, peer *conntest.Peer, request string) func() {
	// The response's length is not known, so a first try has a refusal behind it to mark its end.
	probe := conntest.Dial(t, peer.RemoteAddr())
	probe.Send(request + ask("GET /hello", "Expect: wonders"))
	output, err := io.ReadAll(probe)
	require.NoError(t, err)
	response, _, found := bytes.Cut(output, []byte("HTTP/1.1 417"))
	require.True(t, found && bytes.Contains(response, []byte("HTTP/1.1 200")), "%s", output)
	probe.Hangup()

	input := []byte(request)
	return func() {
		_, err := peer.Write(input)
		if err == nil {
			_, err = io.ReadFull(peer, response)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestRequestOnTheLoopAllocatesNothing(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		peer := conntest.Dial(t, r.Serve(newHandler(t, http1.Config{}, workloadRoutes()...), reactor.ListenConfig{}).Addr())
		for _, load := range workloads {
			allocations := testing.AllocsPerRun(100, repeater(t, peer, load.request))
			if !race.Enabled { // There a sync.Pool drops things at random.
				assert.Zero(t, allocations, load.name)
			}
		}
	})
}

// BenchmarkRequest times a round trip on loopback, the client's part included.
func BenchmarkRequest(b *testing.B) {
	looptest.Bench(b, reactor.Config{Loops: 1}, func(b *testing.B, g *reactor.Group) {
		ln, err := g.Listen("tcp", "127.0.0.1:0", newHandler(b, http1.Config{}, workloadRoutes()...), reactor.ListenConfig{})
		require.NoError(b, err)
		for _, load := range workloads {
			b.Run(load.name, func(b *testing.B) {
				roundTrip := repeater(b, conntest.Dial(b, ln.Addr()), load.request)
				b.ReportAllocs()
				for b.Loop() {
					roundTrip()
				}
			})
		}
	})
}
