package http1_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/http1"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

// errand is one request of a schedule, and what its handler does.
type errand struct {
	method, body            string
	chunked, expects, close bool // Of the request.

	streamed, skipsBody, pauses bool
	later, inPieces, sized      bool
	size                        int // Of the response's body.

	w        http1.Response
	got      string // Of the request's body.
	written  int
	ready    bool // It has all that it wants of the request.
	outcomes int  // How often it has finished its response, or been cancelled.
}

func drawErrand(t *rapid.T) *errand {
	oneIn := func(n int, label string) bool { return rapid.IntRange(1, n).Draw(t, label) == n }
	e := &errand{
		method: rapid.SampledFrom([]string{"GET", "HEAD", "POST", "POST"}).Draw(t, "method"), close: oneIn(20, "close"),
		streamed: oneIn(2, "streamed"), later: oneIn(2, "later"), inPieces: oneIn(2, "in pieces"), sized: oneIn(2, "sized"),
		size: rapid.SampledFrom([]int{0, 5, 600, 150_000}).Draw(t, "size"),
	}
	if e.method == http.MethodPost {
		e.body = strings.Repeat(ask("GET /hello"), rapid.SampledFrom([]int{0, 1, 9, 2500}).Draw(t, "body"))
		e.chunked, e.expects = oneIn(2, "chunked"), oneIn(4, "expects")
		e.skipsBody, e.pauses = e.streamed && oneIn(4, "skips"), oneIn(3, "pauses")
	}
	return e
}

func (e *errand) request(id int) string {
	fields, body := []string{sized(len(e.body))}, e.body
	if e.chunked {
		fields, body = []string{inChunks}, lastChunk
		if e.body != "" {
			body = chunk(e.body[:7]) + chunk(e.body[7:]) + lastChunk
		}
	}
	if e.expects {
		fields = append(fields, expect100)
	}
	if e.close {
		fields = append(fields, closing)
	}
	return ask(fmt.Sprintf("%s /%t?%d", e.method, e.streamed, id), fields...) + body
}

func (e *errand) content() []byte { return []byte(strings.Repeat("x", e.size)) }

func (e *errand) serve(w http1.Response, r *http1.Request) {
	e.w, e.got, e.ready = w, string(r.Body), !e.streamed || e.skipsBody
	_ = w.Header("Id", string(r.Query))
	proceed := func(http1.Response) {
		for !e.later && e.step() {
		}
	}
	events := http1.Events{OnDrain: proceed, OnCancel: func(http1.Response, error) { e.outcomes++ }}
	if !e.ready {
		events.OnBodyEnd = func(w http1.Response, _ http1.Fields) { e.ready = true; proceed(w) }
		events.OnBody = func(w http1.Response, piece []byte) {
			e.got += string(piece)
			if e.pauses {
				w.PauseBody()
			}
		}
	}
	w.Later(events)
	proceed(w)
}

// step takes the response further, and reports whether it could.
func (e *errand) step() bool {
	if e.pauses {
		e.w.ResumeBody()
	}
	switch {
	case !e.ready || e.outcomes > 0:
		return false
	case !e.inPieces:
		e.finished(e.w.Send(200, e.content()))
	case e.written == e.size:
		e.finished(e.w.End())
	case !e.w.Writable():
		return false
	default:
		if e.sized && e.written == 0 {
			_ = e.w.Begin(200, int64(e.size))
		}
		n, err := e.w.Write(e.content()[e.written:min(e.written+e.size/2+1, e.size)])
		e.written += n
		return err == nil
	}
	return true
}

func (e *errand) finished(err error) {
	if err != http1.ErrFinished {
		e.outcomes++
	}
}

// schedule is a client and an application that take turns at random.
type schedule struct {
	*reactortest.Sim
	*reactortest.Peer
	errands   []*errand
	started   int
	unsent    string
	disturbed bool // Something has happened that may end the connection early.
}

func newSchedule(t *rapid.T) *schedule {
	s := &schedule{Sim: reactortest.New(t, reactor.Config{})}
	for id := range rapid.IntRange(1, 6).Draw(t, "requests") {
		s.errands = append(s.errands, drawErrand(t))
		s.unsent += s.errands[id].request(id)
	}
	serve := func(w http1.Response, r *http1.Request) {
		assert.Equal(t, strconv.Itoa(s.started), string(r.Query))
		s.started++
		s.errands[s.started-1].serve(w, r)
	}
	h, err := http1.New(http1.Config{Routes: []http1.Route{{Pattern: "/false", Handler: serve}, {Pattern: "/true", Handler: serve, Streamed: true}}})
	require.NoError(t, err)
	s.Peer = s.Accept(h, reactor.ConnConfig{})
	return s
}

func (s *schedule) send(n int) {
	n = min(n, len(s.unsent))
	if n > 0 {
		s.Send(s.unsent[:n])
		s.unsent = s.unsent[n:]
	}
}

func (s *schedule) work() {
	if s.started > 0 {
		s.errands[s.started-1].step()
	}
	s.Settle()
}

func (s *schedule) play(t *rapid.T) {
	moves := []func(){s.work, s.work, s.Stall, s.Resume}
	for _, n := range []int{1, 10, 45, 100, 40_000, 1 << 20} {
		moves = append(moves, func() { s.send(n) })
	}
	disturbances := []func(){
		func() { s.unsent = ""; s.CloseWrite() },
		func() { s.unsent = ""; s.Reset() },
		func() { s.unsent = "\x00" + s.unsent },
		func() { s.Shutdown(24 * time.Hour) },
		func() { s.Advance(90 * time.Second) },
	}
	for range rapid.IntRange(0, 2).Draw(t, "disturbances") + 1 {
		for _, move := range rapid.SliceOfN(rapid.IntRange(0, len(moves)-1), 3, 30).Draw(t, "moves") {
			moves[move]()
		}
		if !s.disturbed && rapid.IntRange(0, 3).Draw(t, "disturb") == 3 {
			s.disturbed = true
			rapid.SampledFrom(disturbances).Draw(t, "disturbance")()
		}
	}
	s.Resume()
	s.send(len(s.unsent))
	for range 20 * len(s.errands) {
		s.work()
	}
}

// checkResponses returns how many were whole, and whether the last of those ended the connection.
func (s *schedule) checkResponses(t *rapid.T, output string) (whole int, closed bool) {
	in := bufio.NewReader(strings.NewReader(output))
	for {
		if _, err := in.Peek(1); err != nil {
			return whole, closed
		}
		require.False(t, closed, "output follows Connection: close")
		e := s.errands[min(whole, len(s.errands)-1)]
		res, err := http.ReadResponse(in, &http.Request{Method: e.method})
		var body []byte
		if err == nil {
			body, err = io.ReadAll(res.Body)
			_ = res.Body.Close()
		}
		if s.disturbed && (err != nil && !s.EOF() || err == nil && res.StatusCode >= 400 && res.Close) {
			return whole, true
		}
		require.NoError(t, err)
		if res.StatusCode == http.StatusContinue {
			require.True(t, e.expects)
			continue
		}
		require.Equal(t, strconv.Itoa(whole), res.Header.Get("Id"))
		require.True(t, e.method == http.MethodHead || string(body) == string(e.content()), "the body of response %d", whole)
		require.True(t, s.disturbed || e.skipsBody || e.got == e.body, "the body of request %d", whole)
		require.True(t, s.disturbed || e.skipsBody || res.Close == e.close, "the Connection of response %d", whole)
		whole, closed = whole+1, res.Close
	}
}

func TestAnyScheduleGivesWholeResponsesInOrderAndThenEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newSchedule(t)
		s.play(t)
		whole, closed := s.checkResponses(t, s.Received())
		if !s.disturbed {
			require.Equal(t, s.started, whole)
			skipped := whole > 0 && s.errands[whole-1].skipsBody && s.EOF()
			require.True(t, closed || skipped || whole == len(s.errands), "only %d responses", whole)
			require.True(t, skipped || closed == s.EOF())
		}
		s.Advance(5 * time.Minute)
		require.True(t, s.Closed(), "the connection hangs")
		for id, e := range s.errands[:s.started] {
			require.Equal(t, 1, e.outcomes, "how often response %d finished", id)
		}
	})
}
