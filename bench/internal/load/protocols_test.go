//go:build linux

package load_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/load"
	"github.com/ringloop/ringloop/internal/testkit"
)

const moment = 10 * time.Millisecond

func TestEveryProtocolCountsTheRepliesThatTheServerSent(t *testing.T) {
	for name, start := range protocols {
		for shape, cfg := range map[string]load.Config{
			"pipelined on 3 threads": {Conns: 7, Size: 201, Pipeline: 3, Threads: 3},
			"large":                  {Conns: 2, Size: 3 << 20, Pipeline: 2},
			"at a fixed rate":        {Conns: 4, Size: 9, Pipeline: 2, Threads: 2, Rate: 4000, Overtime: true},
		} {
			t.Run(name+" "+shape, func(t *testing.T) {
				if name == "udp" {
					cfg.Size = min(cfg.Size, 30_000)
				}
				var p postman
				start(t, &cfg, &p)
				totals, err := drive(t.Context(), cfg, moment)
				require.NoError(t, err)
				if cfg.Rate > 0 {
					assert.EqualValues(t, 40, totals.Requests+totals.Unsent+totals.Lost)
					assert.EqualValues(t, 40, totals.Latency.TotalCount())
					assert.Positive(t, totals.Lateness.TotalCount())
				} else {
					assert.GreaterOrEqual(t, totals.Requests+totals.Lost, int64(cfg.Conns*cfg.Pipeline))
				}
				if name == "udp" { // On a busy machine, any reply may come too late to count.
					assert.Less(t, totals.Requests, p.count())
				} else {
					assert.Equal(t, p.count(), totals.Requests+int64(cfg.Conns), "Open has each connection answered once")
				}
			})
		}
	}
}

func TestEveryProtocolFailsOnOneBadReply(t *testing.T) {
	for faultName, f := range map[string]fault{
		"wrong":      func(reply, _ []byte) [][]byte { reply[len(reply)-1] ^= 1; return [][]byte{reply} },
		"duplicated": func(reply, _ []byte) [][]byte { return [][]byte{reply, reply} },
		"misrouted":  func(_, other []byte) [][]byte { return [][]byte{other} },
		"missing":    func(_, _ []byte) [][]byte { return nil },
	} {
		for name, start := range protocols {
			cfg, want := load.Config{Conns: 2, Size: 64, Pipeline: 1}, "wrong (echo|reply)"
			switch {
			case faultName == "missing" && name == "udp":
				continue // It is counted as lost.
			case faultName == "missing":
				cfg.Pipeline = 2 // The next reply takes its place.
			}
			t.Run(name+" "+faultName, func(t *testing.T) {
				start(t, &cfg, &postman{fault: f, faultAt: 9}) // For broadcast, the first of a message's deliveries.
				_, err := drive(t.Context(), cfg, testkit.WaitLimit)
				require.Error(t, err)
				assert.Regexp(t, want, err.Error())
			})
		}
	}
}

func TestLastReplyThatNeverComesTimesOut(t *testing.T) {
	for _, name := range []string{"http", "ws", "relay", "broadcast"} {
		t.Run(name, func(t *testing.T) {
			cfg := load.Config{Conns: 2, Size: 64, Pipeline: 1}
			protocols[name](t, &cfg, &postman{fault: func(_, _ []byte) [][]byte { return nil }, faultAt: 3})
			cfg.Timeout = testkit.WaitLimit
			g, err := load.Open(t.Context(), cfg)
			require.NoError(t, err)
			defer g.Close()
			g.SetTimeout(moment)
			assert.ErrorContains(t, g.Run(t.Context(), 1), "no reply for 10ms")
		})
	}
}

func TestRateChangesBetweenRuns(t *testing.T) {
	cfg := load.Config{Conns: 2, Size: 8, Pipeline: 1, Timeout: testkit.WaitLimit, Overtime: true}
	startEcho(t, &cfg, new(postman))
	g, err := load.Open(t.Context(), cfg)
	require.NoError(t, err)
	defer g.Close()
	for rate, want := range map[float64]int64{1e-300: 1, 500: 5, 1e9: 1e7} {
		require.NoError(t, g.SetRate(rate))
		require.NoError(t, g.Run(t.Context(), moment))
		assert.Equal(t, want, g.Totals().Latency.TotalCount())
		g.Reset()
	}
	assert.ErrorContains(t, g.SetRate(-1), "-rate must be")
}

func TestLostDatagramIsCountedWithItsWait(t *testing.T) {
	var dropping atomic.Bool
	addr := listenUDP(t, func(from io.Writer, datagram []byte) {
		if !dropping.Load() {
			_, _ = from.Write(datagram)
		}
	})
	g, err := load.Open(t.Context(), load.Config{Protocol: load.UDP, Addr: addr, Conns: 2, Size: 64, Pipeline: 3, Timeout: testkit.WaitLimit})
	require.NoError(t, err)
	defer g.Close()
	dropping.Store(true)
	require.NoError(t, g.Run(t.Context(), 1))
	totals := g.Totals()
	assert.EqualValues(t, 6, totals.Lost)
	assert.Zero(t, totals.Requests)
	assert.GreaterOrEqual(t, time.Duration(totals.Latency.Min()), load.LossWait*99/100)
}

func TestDatagramsMayComeLateOrOutOfOrder(t *testing.T) {
	var held []byte
	var seen atomic.Int64
	addr := listenUDP(t, func(from io.Writer, datagram []byte) {
		switch seen.Add(1) {
		case 1: // It is given up on, and repeated.
			held = bytes.Clone(datagram)
			return
		case 2:
			_, _ = from.Write(held)
		case 3:
			held = bytes.Clone(datagram)
			return
		case 4:
			defer func() { _, _ = from.Write(held) }()
		}
		_, _ = from.Write(datagram)
	})
	totals, err := drive(t.Context(), load.Config{Protocol: load.UDP, Addr: addr, Conns: 1, Size: 8, Pipeline: 2}, 1)
	require.NoError(t, err)
	assert.EqualValues(t, 2, totals.Requests+totals.Lost)
}

func TestSilentUDPServerFails(t *testing.T) {
	addr := listenUDP(t, func(io.Writer, []byte) {})
	_, err := drive(t.Context(), load.Config{Protocol: load.UDP, Addr: addr, Conns: 1, Size: 8, Pipeline: 1, Timeout: 2 * load.LossWait}, time.Hour)
	assert.ErrorContains(t, err, "no reply for 200ms")
}

func TestServerThatEchoesByItselfIsNoRelay(t *testing.T) {
	cfg := load.Config{Conns: 2, Size: 8, Pipeline: 1}
	startEcho(t, &cfg, new(postman))
	openUpstream(t, &cfg)
	_, err := drive(t.Context(), cfg, moment)
	assert.ErrorContains(t, err, "does not relay")
}

// trickle writes a byte at a time.
func trickle(c net.Conn, b []byte) {
	for piece := range slices.Chunk(b, 1) {
		_, _ = c.Write(piece)
		runtime.Gosched()
	}
}

func TestAnyHTTPServerWithOneAnswerWillDo(t *testing.T) {
	for name, response := range map[string]string{
		"empty":      "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n",
		"chunked":    "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nhi\r\nA\r\n0123\r\n6789\r\n0\r\nA: b\r\n\r\n",
		"its own ID": "HTTP/1.1 200 OK\r\nX-Request-Id: 7\r\nContent-Length: 2\r\n\r\nhi",
		"closing":    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nhi",
		"HTTP/1.0":   "HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nhi",
	} {
		t.Run(name, func(t *testing.T) {
			var answered atomic.Int64
			addr := listen(t, nil, func(c net.Conn) {
				requests(c, func(r *http.Request) bool {
					assert.Equal(t, "/a?b", r.RequestURI)
					answered.Add(1)
					trickle(c, []byte(response))
					return name != "closing" && name != "HTTP/1.0"
				})
				_, _ = io.Copy(io.Discard, c) // Closing with input unread would reset the response.
			})
			totals, err := drive(t.Context(), load.Config{Protocol: load.HTTP, Addr: addr, Path: "/a?b", Conns: 2, Pipeline: 3}, moment)
			require.NoError(t, err)
			assert.Equal(t, answered.Load(), totals.Requests+3, "one to learn the page, and one on each connection")
		})
	}
}

func TestHTTPAnswerThatDiffersFromTheFirstFails(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	for later, want := range map[string]string{
		"HTTP/1.1 503 Busy\r\n\r\n":                          `"HTTP/1.1 503 Busy" in place of the status 200`,
		ok + "Content-Length: 1\r\n\r\nh":                    "the body is not the same",
		ok + "Content-Length: 3\r\n\r\nhii":                  "the body is not the same",
		ok + "Content-Length: -2\r\n\r\nhi":                  "not a length",
		ok + "\r\nhi":                                        "neither a Content-Length nor chunks",
		ok + "Transfer-Encoding: chunked\r\n\r\n1\r\nhi\r\n": "longer than it says",
		ok + strings.Repeat("A: b\r\n", 20_000):              "header of more than 64 KiB",
	} {
		t.Run(want, func(t *testing.T) {
			var answered atomic.Int64
			addr := listen(t, nil, func(c net.Conn) {
				requests(c, func(*http.Request) bool {
					_, err := io.WriteString(c, []string{ok + "Content-Length: 2\r\n\r\nhi", later}[min(answered.Add(1)-1, 1)])
					return err == nil
				})
			})
			_, err := drive(t.Context(), load.Config{Protocol: load.HTTP, Addr: addr, Conns: 1, Pipeline: 1}, moment)
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestRefusedRequestGivesItsStatus(t *testing.T) {
	addr := listen(t, nil, func(c net.Conn) {
		requests(c, func(*http.Request) bool {
			_, err := io.WriteString(c, "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
			return err == nil
		})
	})
	for _, protocol := range []load.Protocol{load.HTTP, load.WebSocket} {
		_, err := drive(t.Context(), load.Config{Protocol: protocol, Addr: addr, Path: "/x", Conns: 1, Size: 1, Pipeline: 1}, moment)
		assert.Regexp(t, "GET /x.*404 Not Found", err)
	}
}

func TestWebSocketTakesFragmentsAndAnswersPings(t *testing.T) {
	var held []byte
	addr := listenForFrames(t, func(c net.Conn, first byte, payload []byte) {
		if first == 0x82 {
			held = payload
			trickle(c, slices.Concat(frame(0x02, held[:130]), frame(0x89, []byte("ping"))))
		} else if assert.Equal(t, "8a ping", fmt.Sprintf("%x %s", first, payload)) {
			trickle(c, slices.Concat(frame(0x00, held[130:]), frame(0x80, nil)))
		}
	})
	totals, err := drive(t.Context(), load.Config{Protocol: load.WebSocket, Addr: addr, Conns: 1, Size: 140, Pipeline: 1}, moment)
	require.NoError(t, err)
	assert.Positive(t, totals.Requests)
}

func TestWebSocketMessageMustKeepItsKindAndBounds(t *testing.T) {
	for want, reply := range map[string]func(p []byte) []byte{
		"begins with 0x81":     func(p []byte) []byte { return frame(0x81, p) },
		"begins with 0x80":     func(p []byte) []byte { return frame(0x80, p) },
		"another size":         func(p []byte) []byte { return append(frame(0x82, p[:1]), frame(0x82, p[1:])...) },
		"masked":               func([]byte) []byte { return []byte{0x82, 0x88} },
		"closed by the server": func([]byte) []byte { return frame(0x88, []byte{3, 232}) },
	} {
		t.Run(want, func(t *testing.T) {
			addr := listenForFrames(t, func(c net.Conn, _ byte, payload []byte) { _, _ = c.Write(reply(payload)) })
			_, err := drive(t.Context(), load.Config{Protocol: load.WebSocket, Addr: addr, Conns: 1, Size: 8, Pipeline: 1}, moment)
			assert.ErrorContains(t, err, want)
		})
	}
}
