package http1_test

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/http1"
	"github.com/ringloop/ringloop/tasks"
)

// A step is one call of a Response.
type step = func(http1.Response) error

func doHeader(name, value string) step {
	return func(w http1.Response) error { return w.Header(name, value) }
}

func doTrailer(name, value string) step {
	return func(w http1.Response) error { return w.Trailer(name, value) }
}

func doSend(status int, body string) step {
	return func(w http1.Response) error { return w.Send(status, []byte(body)) }
}

func doSendFile(f *os.File, off, n int64) step {
	return func(w http1.Response) error { return w.SendFile(200, f, off, n) }
}

func doBegin(status int, length int64) step {
	return func(w http1.Response) error { return w.Begin(status, length) }
}

func doWrite(data string) step {
	return func(w http1.Response) error { _, err := w.Write([]byte(data)); return err }
}

func doInform(status int) step   { return func(w http1.Response) error { return w.Inform(status) } }
func doEvent(e http1.Event) step { return func(w http1.Response) error { return w.WriteEvent(e) } }

func doUpgrade(protocol string, h reactor.Handler) step {
	return func(w http1.Response) error { return w.Upgrade(protocol, h) }
}

var doEnd, doBeginEvents step = http1.Response.End, http1.Response.BeginEvents

// inHandlerAndLater takes the steps for request, with a greeting's behind it: once in the handler,
// and once after that has returned. check gets the error of the last step.
func inHandlerAndLater(t *testing.T, name, request string, steps []step, check func(b *bench, err error)) {
	t.Helper()
	take := func(w http1.Response) (err error) {
		for _, step := range steps {
			err = step(w)
		}
		return err
	}
	t.Run(name, func(t *testing.T) {
		var err error
		b := newBench(t, http1.Config{}, http1.Route{Pattern: "/now", Handler: func(w http1.Response, _ *http1.Request) { err = take(w) }})
		b.Send(strings.Replace(request, "/held", "/now", 1) + ask("GET /hello"))
		check(b, err)
	})
	t.Run(name+", later", func(t *testing.T) {
		b := holding(t, request+ask("GET /hello"))
		check(b, take(b.w))
		b.wasTold()
	})
}

var eventsHead = answer(200, "Content-Type: text/event-stream", "Cache-Control: no-cache", inChunks)

func TestResponseIsFramedForItsRequestAndStatus(t *testing.T) {
	get, head, old := ask("GET /held"), ask("HEAD /held"), lines("GET /held HTTP/1.0", "Connection: keep-alive")
	long := strings.Repeat("a", 513)
	for name, c := range map[string]struct {
		request string
		steps   []step
		want    string
	}{
		"no body":           {get, []step{doSend(200, "")}, answer(200, sized(0))},
		"a long body":       {get, []step{doSend(200, long)}, sent(200, long)},
		"an unknown status": {get, []step{doSend(999, "a")}, sent(999, "a")},
		"204":               {get, []step{doSend(204, "dropped")}, answer(204)},
		"304, streamed":     {get, []step{doBegin(304, -1), doWrite("dropped"), doEnd}, answer(304)},
		"own fields": {
			get, []step{doHeader("content-type", "a/b"), doHeader("date", "today"), doHeader("A", "1"), doHeader("A", "\té"), doSend(200, "a")},
			answer(200, "content-type: a/b", "date: today", "A: 1", "A: \té", sized(1)) + "a",
		},
		"End alone":       {get, []step{doEnd}, answer(200, sized(0))},
		"Send over Begin": {get, []step{doBegin(201, 9), doSend(404, "a")}, sent(404, "a")},
		"a known length":  {get, []step{doBegin(201, 3), doWrite("a"), doWrite("bc"), doEnd}, sent(201, "abc")},
		"too much":        {get, []step{doBegin(200, 2), doWrite("a"), doWrite("bc"), doWrite("d"), doEnd}, sent(200, "ad")},
		"chunks":          {get, []step{doWrite("a"), doWrite(""), doWrite(long), doEnd}, streamHead + chunk("a") + chunk(long) + lastChunk},
		"a trailer":       {get, []step{doTrailer("A", "1"), doWrite("a"), doTrailer("B", "2"), doEnd}, streamHead + chunk("a") + lines("0", "A: 1", "B: 2")},
		"a trailer alone": {get, []step{doTrailer("A", "1"), doEnd}, streamHead + lines("0", "A: 1")},
		"hints":           {get, []step{doHeader("Link", "a"), doInform(103), doSend(204, "")}, answer(103, "Link: a") + answer(204, "Link: a")},
		"HEAD":            {head, []step{doSend(200, "abc")}, answer(200, plainText, sized(3))},
		"HEAD, a length":  {head, []step{doBegin(200, 3), doEnd}, answer(200, plainText, sized(3))},
		"HEAD, chunks":    {head, []step{doWrite("a"), doTrailer("A", "1"), doEnd}, answer(200, plainText)},
		"HTTP/1.0, hints": {old, []step{doInform(103), doSend(200, "a")}, sent(200, "a", "Connection: keep-alive")},
		"HTTP/1.0, sized": {old, []step{doBegin(200, 1), doWrite("a"), doTrailer("A", "1"), doEnd}, sent(200, "a", "Connection: keep-alive")},
		"events": {
			get, []step{
				doEvent(http1.Event{Type: "t", ID: "1", Retry: time.Second, Data: []byte("a\nb\r\nid: c\rd\n")}),
				doEvent(http1.Event{Type: "t\ndata: forged"}), doEvent(http1.Event{ID: "\x00"}),
				doEvent(http1.Event{Data: []byte{}}), doEvent(http1.Event{}), doEnd,
			},
			eventsHead + chunk("event: t\nid: 1\nretry: 1000\ndata: a\ndata: b\ndata: id: c\ndata: d\ndata: \n\n") +
				chunk("data: \n\n") + chunk(":\n\n") + lastChunk,
		},
		"events, own fields": {
			get, []step{doHeader("Cache-Control", "private"), doHeader("Content-Type", "a/b"), doBeginEvents, doEnd},
			answer(200, "Cache-Control: private", "Content-Type: a/b", inChunks) + lastChunk,
		},
	} {
		inHandlerAndLater(t, name, c.request, c.steps, func(b *bench, err error) {
			require.NoError(b.t, err)
			b.gets(c.want + greeting)
			assert.Empty(b.t, b.log.String())
		})
	}
	inHandlerAndLater(t, "close", get, []step{doHeader("connection", "Close"), doSend(200, "a")}, func(b *bench, _ error) {
		b.getsLast(sent(200, "a", closing))
	})
}

func TestResponseHasTheDateOfNow(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		v, before := s.start(), time.Now()
		v.Send(ask("GET /hello"))
		date, err := http.ParseTime(v.gets(200, "hello").Header.Get("Date"))
		require.NoError(t, err)
		assert.WithinRange(t, date, before.Add(-2*time.Second), time.Now())
	})
}

func TestMistakeBeforeTheHeadGivesA500AndIsLogged(t *testing.T) {
	forged := doHeader("A", "b\r\nSet-Cookie: forged")
	for name, steps := range map[string][]step{
		"CRLF in a value":        {doHeader("Good", "1"), forged, doHeader("Good", "2"), doSend(200, "a")},
		"LF in a value":          {doHeader("A", "b\nc"), doWrite("a")},
		"CR in a value":          {doHeader("A", "b\r"), doEnd},
		"NUL in a value":         {doHeader("A", "\x00"), doBeginEvents},
		"CRLF in a name":         {doHeader("A\r\nB", "c"), doInform(103)},
		"a colon in a name":      {doHeader("A:", "b"), doEvent(http1.Event{})},
		"no name":                {doHeader("", "b"), doEnd},
		"CRLF in a trailer":      {doTrailer("A", "b\r\n"), doEnd},
		"a length":               {doHeader("content-length", "1"), doSend(200, "a")},
		"a coding":               {doHeader("Transfer-Encoding", "chunked"), doWrite("a")},
		"a huge header":          {doHeader("A", strings.Repeat("a", 1<<20)), doEnd},
		"Send of 199":            {doSend(199, "")},
		"Send of 1000":           {doSend(1000, "")},
		"Begin of 0":             {doBegin(0, 1)},
		"Inform of 101":          {doInform(101)},
		"Inform of 200":          {doInform(200)},
		"End with no body":       {doBegin(200, 1), doEnd},
		"no file":                {doSendFile(nil, 0, 1)},
		"a negative offset":      {doSendFile(os.Stdin, -1, 1)},
		"no handler to upgrade":  {doUpgrade("echo", nil)},
		"CRLF in a protocol":     {doUpgrade("echo\r\nA: b", conntest.Echo)},
		"CRLF before an upgrade": {forged, doUpgrade("echo", conntest.Echo)},
	} {
		inHandlerAndLater(t, name, ask("GET /held", "Upgrade: echo"), steps, func(b *bench, err error) {
			require.Error(b.t, err)
			b.gets(internalError + greeting)
			assert.Equal(b.t, 1, strings.Count(b.log.String(), "level=ERROR"))
		})
	}
}

func TestMistakeAfterTheHeadResetsTheClient(t *testing.T) {
	for name, steps := range map[string][]step{
		"a short body":  {doBegin(200, 2), doWrite("a"), doEnd},
		"a bad trailer": {doWrite("a"), doTrailer("A", "b\r\nforged: 1"), doEnd},
		"Abort":         {doWrite("a"), func(w http1.Response) error { w.Abort(io.ErrNoProgress); return io.ErrNoProgress }},
	} {
		inHandlerAndLater(t, name, ask("GET /held"), steps, func(b *bench, err error) {
			require.Error(b.t, err)
			b.isReset()
			assert.ErrorIs(b.t, b.Err(), err)
			assert.NotRegexp(b.t, "forged|hello", b.output())
		})
	}
}

func TestHandlerThatReturnsWithoutLaterHasItsResponseFinished(t *testing.T) {
	for name, c := range map[string]struct {
		step step
		want string
	}{
		"nothing": {doHeader("A", "b"), internalError},
		"Begin":   {doBegin(202, -1), answer(202, sized(0))},
		"Write":   {doWrite("a"), streamHead + chunk("a") + lastChunk},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, http1.Config{}, http1.Route{Pattern: "/", Handler: func(w http1.Response, _ *http1.Request) { _ = c.step(w) }})
			b.Send(ask("GET /") + ask("GET /hello"))
			b.gets(c.want + greeting)
		})
	}
}

var stepsForTheHead = []step{
	doHeader("A", "b"), doSend(200, "a"), doSendFile(os.Stdin, 0, 1), doInform(103), doBegin(200, 1), doBeginEvents, doUpgrade("echo", conntest.Echo),
}

func TestHeadCannotChangeOnceItHasLeft(t *testing.T) {
	b := holding(t, ask("GET /held", "Upgrade: echo"))
	b.write("a")
	for _, step := range stepsForTheHead {
		assert.ErrorContains(t, step(b.w), "has been sent")
	}
	require.NoError(t, b.w.End())
	b.gets(streamHead + chunk("a") + lastChunk)
}

func TestFinishedOrZeroResponseTouchesNothing(t *testing.T) {
	isInert := func(w http1.Response) {
		for _, step := range append(stepsForTheHead, doWrite("a"), doTrailer("A", "b"), doEvent(http1.Event{}), doEnd) {
			assert.ErrorIs(t, step(w), http1.ErrFinished)
		}
		assert.False(t, w.Writable())
		w.Later(http1.Events{})
		w.ResumeBody()
		w.PauseBody()
		w.Abort(errors.New("too late"))
	}
	isInert(http1.Response{})
	assert.Nil(t, http1.Response{}.Conn())

	b := holding(t, ask("GET /held"))
	stale := b.w
	require.NoError(t, stale.Send(200, []byte("first")))
	isInert(stale)
	b.Send(ask("PUT /upload", sized(1)))
	isInert(stale)
	assert.NotEqual(t, stale, b.w)
	assert.Same(t, b.Conn(), stale.Conn())
	b.Send("a")
	b.wasTold("body a", "end")
	require.NoError(t, b.w.Send(200, []byte("second")))
	b.gets(sent(200, "first") + sent(200, "second"))
}

func TestUpgradeHandsOverTheInputBehindItAndDropsTheTimeouts(t *testing.T) {
	steps := []step{doHeader("A", "b"), doUpgrade("echo", conntest.Echo)}
	inHandlerAndLater(t, "echo", ask("POST /held", "Upgrade: echo", sized(1))+"a", steps, func(b *bench, err error) {
		require.NoError(b.t, err)
		b.gets(answer(101, "A: b", "Upgrade: echo", "Connection: Upgrade") + ask("GET /hello"))
		b.Advance(24 * time.Hour)
		b.Send("more")
		b.gets("more")
	})
}

func TestUpgradedHandlerIsOpenedBeforeItsInput(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		ends := conntest.Record(t, conntest.Script{Data: conntest.Echo})
		v := s.start(http1.Route{Pattern: "/up", Handler: func(w http1.Response, _ *http1.Request) { assert.NoError(t, w.Upgrade("echo", ends)) }})
		v.Send(ask("GET /up", "Connection: keep-alive, Upgrade", "Upgrade: echo") + "early")
		v.head("GET", 101)
		require.NoError(t, conntest.Verify(v.in, []byte("early")))
		assert.Equal(t, []string{"open", "data"}, ends.Next().Events())
	})
}

func TestRefusedUpgradeLeavesTheRequestToBeAnswered(t *testing.T) {
	offer, nothing := ask("GET /held", "Upgrade: echo"), func(*bench) {}
	for name, c := range map[string]struct {
		request string
		before  func(*bench)
		want    string
	}{
		"no offer":       {ask("GET /held"), nothing, "Upgrade needs"},
		"HTTP/1.0":       {lines("GET /held HTTP/1.0", "Upgrade: echo"), nothing, "Upgrade needs"},
		"an unread body": {ask("PUT /upload", "Upgrade: echo", sized(1)), nothing, "Upgrade needs"},
		"after EOF":      {offer, (*bench).CloseWrite, io.EOF.Error()},
		"in a shutdown":  {offer, shutDown, tasks.ErrShutdown.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			b := holding(t, c.request)
			c.before(b)
			assert.ErrorContains(t, b.w.Upgrade("echo", conntest.Echo), c.want)
			b.gets("")
			require.NoError(t, b.w.Send(400, nil))
			assert.Regexp(t, "^HTTP/1.1 400", b.output())
		})
	}
}
