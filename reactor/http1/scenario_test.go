package http1_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/http1"
)

func TestPipelinedResponsesWaitForOneThatAnotherGoroutineAnswers(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		route, held := parking()
		var served atomic.Int32
		v := s.start(route, http1.Route{Pattern: "/next", Handler: func(w http1.Response, r *http1.Request) {
			served.Add(1)
			_ = w.Send(200, r.Query)
		}})
		v.Send(ask("GET /held") + ask("GET /next?second") + ask("GET /next?third"))
		testkit.Receive(t, held).do(t, func(w http1.Response) {
			assert.Zero(t, served.Load(), "a response is being held back")
			assert.NoError(t, w.Send(200, []byte("first")))
		})
		for _, body := range []string{"first", "second", "third"} {
			v.gets(200, body)
		}
	})
}

func TestResponseLeavesThoughTheNextRequestIsIncomplete(t *testing.T) {
	eachSite(t, func(_ *testing.T, s *site) {
		v, next := s.start(), post("/mirror", "body")
		for _, cut := range []int{1, 20, len(next) - 2} {
			v.Send(ask("GET /hello") + next[:cut])
			v.gets(200, "hello")
			v.Send(next[cut:])
			v.gets(200, "body")
		}
	})
}

func TestRefusedUploadGetsNoContinueAndEatsNoRequest(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		v := s.start(http1.Route{Pattern: "/private", Streamed: true, Handler: func(w http1.Response, _ *http1.Request) {
			_ = w.Send(403, []byte("no"))
		}})
		v.Send(ask("PUT /private", expect100, sized(5)))
		assert.True(t, v.gets(403, "no").Close)
		v.Send(ask("GET /hello"))
		v.ends(v.in)
	})
}

func TestAcceptedUploadGetsContinueAtOnce(t *testing.T) {
	eachSite(t, func(_ *testing.T, s *site) {
		v := s.start()
		for _, path := range []string{"/mirror", "/relay"} {
			v.Send(ask("PUT "+path, expect100, sized(4)))
			v.head("PUT", 100)
			v.Send("body")
			v.gets(200, "body")
		}
	})
}

func TestHEADOfAChunkedRouteAfterEarlyHintsLeavesTheNextBodyWhole(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		v := s.start(http1.Route{Pattern: "GET /page", Handler: func(w http1.Response, _ *http1.Request) {
			_ = w.Header("Link", "</a.css>")
			_ = w.Inform(103)
			_, _ = w.Write([]byte("one "))
			_, _ = w.Write([]byte("two"))
		}})
		v.Send(ask("HEAD /page") + ask("GET /page"))
		assert.Equal(t, "</a.css>", v.head("HEAD", 103).Header.Get("Link"))
		v.head("HEAD", 200)
		v.head("GET", 103)
		assert.Equal(t, []string{"chunked"}, v.gets(200, "one two").TransferEncoding)
	})
}

func TestUploadInChunksArrivesExactlyAndKeepsTheConnection(t *testing.T) {
	eachSite(t, func(_ *testing.T, s *site) {
		v, body := s.start(), string(conntest.Noise(1, 300<<10))
		v.Send(ask("POST /mirror", inChunks) + chunk(body[:1]) + chunk(body[1:70_000]) + chunk(body[70_000:]) + lastChunk)
		v.gets(200, body)
		v.isStillServed()
	})
}

func TestStreamedBodyNeverIncludesTheNextRequest(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		v := s.start(http1.Route{Pattern: "/taste", Streamed: true, Handler: func(w http1.Response, _ *http1.Request) {
			w.Later(http1.Events{OnBody: func(w http1.Response, piece []byte) { _ = w.Send(200, piece[:1]) }})
		}})
		decoy := strings.Repeat(post("/mirror", "decoy"), 2000)
		v.Send(post("/relay", "whole") + post("/taste", decoy) + ask("GET /hello"))
		v.gets(200, "whole")
		v.gets(200, "P")
		v.gets(200, "hello")

		v.Send(ask("POST /taste", inChunks) + chunk(decoy) + lastChunk + ask("GET /hello"))
		assert.True(t, v.gets(200, "P").Close, "a rest of unknown length is not skipped")
		v.ends(v.in)
	})
}

func TestClientThatSendsAllBeforeItReadsGetsItsRefusal(t *testing.T) {
	megabyte := strings.Repeat("a", 1<<20)
	eachSite(t, func(t *testing.T, s *site) {
		s.start().isStillServed()
		for _, c := range []struct {
			start             string
			megabytes, status int
		}{
			{ask("POST /mirror", sized(50<<20)), 50, 413},
			{ask("POST /mirror", inChunks) + chunk(megabyte) + "800000\r\n", 8, 413},
			{"GET /hello HTTP/1.1\r\nCookie: ", 8, 431},
		} {
			v := s.dial()
			v.Send(c.start)
			for range c.megabytes {
				v.Send(megabyte)
			}
			res := v.head("POST", c.status)
			_, err := io.Copy(io.Discard, res.Body)
			require.NoError(t, err)
			v.ends(v.in)
		}
	})
}

func TestHTTP10ClientThatAsksForKeepAliveGetsIt(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		v := s.start()
		for range 2 {
			v.Send(lines("GET /hello HTTP/1.0", "Connection: Keep-Alive"))
			res := v.gets(200, "hello")
			assert.Equal(t, "keep-alive", res.Header.Get("Connection"))
			assert.EqualValues(t, 5, res.ContentLength)
		}
	})
}

func TestEachPieceOfAStreamReachesTheClientAtOnce(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		route, held := parking()
		v := s.start(route)
		v.Send(ask("GET /held"))
		p := testkit.Receive(t, held)
		p.do(t, func(w http1.Response) { _ = w.BeginEvents() })
		res := v.head("GET", 200)
		assert.Equal(t, []string{"chunked"}, res.TransferEncoding)
		for _, data := range []string{"one", "two", "three"} {
			p.do(t, func(w http1.Response) { _ = w.WriteEvent(http1.Event{Data: []byte(data)}) })
			require.NoError(t, conntest.Verify(res.Body, []byte("data: "+data+"\n\n")))
		}
		p.do(t, func(w http1.Response) { _ = w.End() })
		v.ends(res.Body)
		v.isStillServed()
	})
}

func TestSlowButSteadyTransferOutlastsEveryTimeout(t *testing.T) {
	const pause = 900 * time.Millisecond
	cfg := http1.Config{HeaderTimeout: time.Second, IdleTimeout: time.Second / 2, StallTimeout: time.Second}
	b := newBench(t, cfg)
	b.Send(ask("POST /mirror", sized(6)))
	for _, letter := range "steady" {
		b.Advance(pause)
		b.Send(string(letter))
	}
	b.gets(sent(200, "steady"))

	b.Send(ask("GET /held"))
	for range 3 {
		b.Advance(time.Hour)
		b.write("a")
	}
	require.NoError(t, b.w.End())
	b.gets(streamHead + strings.Repeat(chunk("a"), 3) + lastChunk)
}

func TestShutdownClosesIdleConnectionsAndLetsRequestsFinish(t *testing.T) {
	stops := map[string]func(*site) <-chan struct{}{
		"Shutdown": func(s *site) <-chan struct{} { return s.Shutdown(0, time.Hour).Done() },
		"Drain":    func(s *site) <-chan struct{} { return s.ln.Drain(time.Hour).Done() },
	}
	for name, stop := range stops {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				s := &site{Rig: r, t: t}
				route, held := parking()
				idle, busy := s.start(route), s.dial()
				idle.isStillServed()
				busy.Send(ask("GET /held") + ask("GET /hello"))
				p := testkit.Receive(t, held)

				stopped := stop(s)
				idle.ends(idle.in)
				idle.Hangup()
				p.do(t, func(w http1.Response) { _ = w.Send(200, []byte("late")) })
				assert.True(t, busy.gets(200, "late").Close)
				busy.ends(busy.in)
				busy.Hangup()
				testkit.Receive(t, stopped)
			})
		})
	}
}

func TestBodyStreamsBothWaysAtOnce(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		v, body := s.start(http1.Route{Pattern: "/any", Handler: relay, Streamed: true, MaxBody: -1}), string(conntest.Noise(2, 6<<20))
		poured := v.Pour([]byte(ask("POST /any", inChunks) + chunk(body) + lines("0", "Sum: 42")))
		assert.Equal(t, "42", v.gets(200, body).Trailer.Get("Sum"))
		require.NoError(t, testkit.Receive(t, poured))
	})
}

func TestFileIsSentInItsPlaceAmongResponses(t *testing.T) {
	content, name := conntest.Noise(3, 1<<20), filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, content, 0o600))
	sendFile := func(off, n int64) handlerFunc {
		return func(w http1.Response, _ *http1.Request) {
			f, err := os.Open(name)
			assert.NoError(t, err)
			defer f.Close()
			_ = w.SendFile(200, f, off, n)
		}
	}
	eachSite(t, func(t *testing.T, s *site) {
		v := s.start(
			http1.Route{Pattern: "/part", Handler: sendFile(10, 900_000)},
			http1.Route{Pattern: "/none", Handler: sendFile(0, 0)},
			http1.Route{Pattern: "/beyond", Handler: sendFile(1<<20-10, 20)},
		)
		v.Send(ask("GET /part") + ask("HEAD /part") + ask("GET /none") + ask("GET /hello") + ask("GET /part", closing))
		v.gets(200, string(content[10:900_010]))
		assert.EqualValues(t, 900_000, v.head("HEAD", 200).ContentLength)
		v.gets(200, "")
		v.gets(200, "hello")
		v.gets(200, string(content[10:900_010]))
		v.ends(v.in)

		v = s.dial()
		v.Send(ask("GET /beyond") + ask("GET /hello"))
		got, err := io.ReadAll(v.in)
		assert.Error(t, err, "a file that is too short resets the client")
		assert.NotContains(t, string(got), "hello")
	})
}

func TestPanicOfAHandlerEndsOnlyItsConnection(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		var causes looptest.Log[error]
		v := s.start(http1.Route{Pattern: "/panic", Handler: func(w http1.Response, _ *http1.Request) {
			w.Later(http1.Events{OnCancel: func(_ http1.Response, err error) { causes.Add(err) }})
			_ = w.Header("Secret", "1")
			panic("boom")
		}})
		other := s.dial()
		v.Send(ask("GET /panic"))
		assert.Error(t, v.Drain())
		assert.ErrorContains(t, s.Reports.Await(t, 1)[0], "boom")
		assert.ErrorContains(t, causes.Await(t, 1)[0], "boom")
		other.Send(ask("GET /hello"))
		assert.Empty(t, other.gets(200, "hello").Header.Get("Secret"))
	})
}
