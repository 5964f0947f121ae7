package http1_test

import (
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/reactor/http1"
	"github.com/ringloop/ringloop/tasks"
)

func shutDown(b *bench) { b.Shutdown(time.Hour) }

// fill writes to a client that takes nothing until the response is not Writable.
func (b *bench) fill() {
	b.Stall()
	for b.w.Writable() {
		b.write(strings.Repeat("a", 16<<10))
		b.Settle()
	}
}

func TestStreamedBodyComesInPiecesAndThenEnds(t *testing.T) {
	for name, c := range map[string]struct{ input, told []string }{
		"none":     {[]string{ask("GET /upload")}, []string{"end"}},
		"a length": {[]string{ask("PUT /upload", sized(3)) + "a", "bcGET"}, []string{"body a", "body bc", "end"}},
		"chunks":   {[]string{ask("PUT /upload", inChunks), "2\r\na", "b\r\n" + chunk("c"), lastChunk}, []string{"body a", "body b", "body c", "end"}},
		"gathered": {[]string{ask("PUT /held", sized(2)) + "a", "b"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, http1.Config{})
			b.Send(c.input...)
			b.wasTold(c.told...)
			assert.True(t, b.w.Writable())
		})
	}
}

func TestPausedBodyWaitsWithNoTimeout(t *testing.T) {
	b := holding(t, ask("PUT /upload", sized(3))+"a")
	b.w.PauseBody()
	b.Send("b")
	b.Advance(time.Hour)
	b.wasTold("body a")
	b.w.ResumeBody()
	assert.Empty(t, b.told, "an event came inside a method")
	b.wasTold("body b")

	b.w.PauseBody()
	require.NoError(t, b.w.Send(200, []byte("enough")))
	b.Send("c" + ask("GET /hello"))
	b.gets(sent(200, "enough") + greeting)
	b.wasTold()
}

func TestPauseHoldsBackTheEndOfTheBodyHoweverThatIsFramed(t *testing.T) {
	for name, request := range map[string]string{"no body": post("/", ""), "a length": post("/", "a"), "chunks": ask("PUT /", inChunks) + chunk("a") + lastChunk} {
		t.Run(name, func(t *testing.T) {
			var b *bench
			b = newBench(t, http1.Config{}, http1.Route{Pattern: "/", Streamed: true, Handler: func(w http1.Response, r *http1.Request) {
				b.w, b.events.OnBody = w, func(w http1.Response, _ []byte) { w.PauseBody() }
				w.Later(b.events)
				if r.ContentLength == 0 {
					w.PauseBody()
				}
			}})
			b.Send(request + ask("GET /hello"))
			b.w.ResumeBody()
			b.w.PauseBody()
			b.wasTold()
			b.w.ResumeBody()
			assert.Empty(t, b.told, "an event came inside a method")
			b.wasTold("end")
			b.w.PauseBody()
			b.w.ResumeBody()
			b.wasTold()
			require.NoError(t, b.w.End())
			b.gets(answer(200, sized(0)) + greeting)
		})
	}
}

func TestContinueWaitsUntilTheBodyIsWanted(t *testing.T) {
	for name, c := range map[string]struct {
		want   func(*bench)
		output string
	}{
		"OnBody": {func(b *bench) { b.w.Later(http1.Events{OnBody: func(http1.Response, []byte) {}}) }, goAhead},
		"Inform": {func(b *bench) { _ = b.w.Inform(100); b.write("") }, goAhead + streamHead},
		"Write":  {func(b *bench) { b.write("") }, goAhead + streamHead},
		"a 403":  {func(b *bench) { _ = b.w.Begin(403, -1); b.write("") }, answer(403, plainText, inChunks, closing)},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, http1.Config{})
			b.events = http1.Events{}
			b.Send(ask("PUT /upload", expect100, sized(1)))
			b.Advance(time.Hour)
			b.gets("")
			c.want(b)
			b.gets(c.output)
		})
	}
	t.Run("ResumeBody", func(t *testing.T) {
		var b *bench
		b = newBench(t, http1.Config{}, http1.Route{Pattern: "/", Streamed: true, Handler: func(w http1.Response, r *http1.Request) {
			b.w = w
			w.PauseBody()
			relay(w, r)
		}})
		b.Send(ask("PUT /", expect100, sized(1)))
		b.gets("")
		b.w.ResumeBody()
		b.gets(goAhead)
	})
}

func TestUnreadBodyIsSkippedUpToALimit(t *testing.T) {
	const limit = 256 << 10
	b := holding(t, ask("PUT /upload", sized(limit)))
	require.NoError(t, b.w.Send(200, []byte("a")))
	b.Send(strings.Repeat("x", limit) + ask("PUT /upload", sized(limit+1)))
	require.NoError(t, b.w.Send(200, []byte("b")))
	b.getsLast(sent(200, "a") + sent(200, "b", closing))
	b.wasTold()
}

func TestBodyWaitsWhileTheResponseIsNotWritable(t *testing.T) {
	b := holding(t, ask("PUT /upload", sized(1)))
	b.fill()
	b.Send("a")
	b.wasTold()
	b.Resume()
	b.Settle()
	assert.ElementsMatch(t, []string{"drain", "body a", "end"}, b.told)
	assert.True(t, b.w.Writable())
}

func TestClientThatNeverReadsKeepsLittleBuffered(t *testing.T) {
	const requests = 10_000
	flood := strings.Repeat(ask("GET /hello", "A: "+strings.Repeat("a", 300)), requests)
	for name, c := range map[string]struct{ input, answer string }{
		"pipelined":       {flood, "hello"},
		"behind one held": {ask("GET /held") + flood, "hello"},
		"relayed":         {post("/relay", flood), "\n\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, http1.Config{})
			b.Stall()
			b.Send(c.input)
			assert.Less(t, b.Loop().Stats().Buffered, 768<<10)
			_ = b.w.End()
			b.Resume()
			assert.InDelta(t, requests, strings.Count(b.Received(), c.answer), 2, "once it reads, it gets them all")
		})
	}
}

func TestGatheredBodyCountsAsBufferedUntilItIsServed(t *testing.T) {
	half := strings.Repeat("a", 100_000)
	for _, rest := range []string{"\r\n" + lastChunk, "malformed"} {
		t.Run(rest, func(t *testing.T) {
			b := holding(t, ask("PUT /hello", inChunks)+strings.TrimSuffix(chunk(half), "\r\n"))
			assert.GreaterOrEqual(t, b.Loop().Stats().Buffered, len(half))
			b.Send(rest)
			assert.Less(t, b.Loop().Stats().Buffered, 1<<10)
		})
	}
}

func TestOnCancelComesOnceAndSaysWhy(t *testing.T) {
	upload := ask("PUT /upload", inChunks)
	for name, c := range map[string]struct {
		request string
		upset   func(*bench)
		status  int // That the client gets if the head has not left.
		cause   error
	}{
		"a reset":           {ask("GET /held"), (*bench).Reset, 0, syscall.ECONNRESET},
		"a shutdown's end":  {ask("GET /held"), func(b *bench) { b.Shutdown(time.Second); b.told = nil; b.Advance(time.Second) }, 0, tasks.ErrShutdown},
		"a body that's cut": {upload, (*bench).CloseWrite, 400, io.ErrUnexpectedEOF},
		"a stalled body":    {upload, func(b *bench) { b.Advance(61 * time.Second) }, 408, os.ErrDeadlineExceeded},
		"a bad chunk":       {upload, func(b *bench) { b.Send("z\r\n") }, 400, nil},
		"a large body":      {upload, func(b *bench) { b.Send("400001\r\n") }, 413, nil},
	} {
		for when, begun := range map[string]bool{", before the head": false, ", after the head": true} {
			t.Run(name+when, func(t *testing.T) {
				b := holding(t, c.request)
				if begun {
					b.write("a")
				}
				c.upset(b)
				b.wasTold("cancel")
				if begun || c.status == 0 {
					b.isReset()
				} else {
					b.isRefused(c.status)
				}
				require.Error(t, b.cause)
				if c.cause != nil {
					assert.ErrorIs(t, b.cause, c.cause)
				} else if c.status == 413 {
					assert.ErrorAs(t, b.cause, new(*http.MaxBytesError))
				}
				assert.ErrorIs(t, b.w.End(), http1.ErrFinished)
				b.Advance(time.Hour)
				assert.True(t, b.Closed())
				b.wasTold()
			})
		}
	}
}

func TestBadChunkThatCameWithTheHeadReachesNoHandler(t *testing.T) {
	b := holding(t, ask("PUT /upload", inChunks)+chunk("a")+"z\r\n")
	b.isRefused(400)
	assert.Zero(t, b.w)
}

func TestNoEventFollowsTheApplicationsOwnEnd(t *testing.T) {
	b := holding(t, ask("PUT /upload", sized(2)))
	b.fill()
	require.NoError(t, b.w.End())
	b.Send("a")
	b.Resume()
	b.CloseWrite()
	shutDown(b)
	assert.True(t, b.Closed())
	b.wasTold()
}

func TestEndlessResponseToHEADIsCancelled(t *testing.T) {
	b := holding(t, ask("HEAD /held")+ask("GET /hello"))
	b.write("a")
	assert.False(t, b.w.Writable())
	assert.Empty(t, b.told, "an event came inside a method")
	b.wasTold("cancel")
	assert.ErrorIs(t, b.cause, http.ErrBodyNotAllowed)
	b.gets(answer(200, plainText) + greeting)
}

func TestRequestThatIsOfferedJustBeforeACancelIsStillServed(t *testing.T) {
	b := holding(t, ask("HEAD /held")+ask("GET /hello"))
	require.NoError(t, b.Loop().Execute(func() {
		b.w.PauseBody()
		b.w.ResumeBody() // The next request is offered again in this turn, and the cancel comes in the next.
		_ = b.w.BeginEvents()
	}))
	b.wasTold("cancel")
	assert.Contains(t, b.output(), greeting)
}

func TestEOFAndShutdownEndOnlyAnEventStreamThatDoesNotAsk(t *testing.T) {
	for event, c := range map[string]struct {
		happen func(*bench)
		cause  error
	}{"eof": {(*bench).CloseWrite, io.EOF}, "shutdown": {shutDown, tasks.ErrShutdown}} {
		t.Run(event+", asked", func(t *testing.T) {
			b := holding(t, ask("GET /held"))
			require.NoError(t, b.w.BeginEvents())
			c.happen(b)
			b.wasTold(event)
			b.gets(eventsHead)
			require.NoError(t, b.w.End())
			b.getsLast(lastChunk)
		})
		t.Run(event+", not asked", func(t *testing.T) {
			b := holding(t, ask("GET /held"))
			b.w.Later(http1.Events{OnCancel: b.events.OnCancel})
			require.NoError(t, b.w.BeginEvents())
			c.happen(b)
			b.wasTold("cancel")
			assert.ErrorIs(t, b.cause, c.cause)
			b.getsLast(eventsHead + lastChunk)
		})
		t.Run(event+", before the stream", func(t *testing.T) {
			b := holding(t, ask("GET /held"))
			b.w.Later(http1.Events{OnCancel: b.events.OnCancel})
			c.happen(b)
			require.NoError(t, b.w.BeginEvents())
			b.wasTold("cancel")
			assert.True(t, b.EOF())
		})
		t.Run(event+", another response", func(t *testing.T) {
			b := holding(t, ask("GET /held"))
			b.w.Later(http1.Events{})
			b.write("a")
			c.happen(b)
			require.NoError(t, b.w.End())
			b.getsLast(streamHead + chunk("a") + lastChunk)
		})
	}
}

func TestShutdownServesARequestThatIsOnItsWay(t *testing.T) {
	request := post("/held", "ab")
	for name, cut := range map[string]int{"a new connection": 0, "half a head": 10, "half a body": len(request) - 1} {
		t.Run(name, func(t *testing.T) {
			b := holding(t, request[:cut])
			shutDown(b)
			b.Advance(400 * time.Millisecond)
			b.Send(request[cut:] + ask("GET /hello"))
			b.wasTold("shutdown")
			require.NoError(t, b.w.Send(200, []byte("a")))
			b.getsLast(sent(200, "a", closing))
		})
	}
}

func TestHEADSaysThatItClosesIfItsBodyCannotBeSkipped(t *testing.T) {
	b := newBench(t, http1.Config{}, http1.Route{Pattern: "/stream", Streamed: true, Handler: relay})
	b.Send(ask("HEAD /stream", inChunks) + chunk("first"))
	assert.Contains(t, b.output(), "\r\nConnection: close\r\n")
	assert.True(t, b.EOF())
}
