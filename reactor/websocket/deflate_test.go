package websocket_test

import (
	"context"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/reactor/websocket"
)

var compressing = websocket.Config{Compression: true}

func TestCompressedMessagesAreInflated(t *testing.T) {
	hello := []frame{{fin | text, "Hello"}}
	for _, x := range []exchange{
		// The examples of RFC 7692, section 7.2.3.
		{name: "one block", send: []frame{{fin | rsv1 | text, "\xf2\x48\xcd\xc9\xc9\x07\x00"}}, want: hello},
		{name: "a stored block", send: []frame{{fin | rsv1 | text, "\x00\x05\x00\xfa\xffHello\x00"}}, want: hello},
		{name: "a final block", send: []frame{{fin | rsv1 | text, "\xf3\x48\xcd\xc9\xc9\x07\x00\x00"}}, want: hello},
		{name: "two blocks", send: []frame{{fin | rsv1 | text, "\xf2\x48\x05\x00\x00\x00\xff\xff\xca\xc9\xc9\x07\x00"}}, want: hello},
		{name: "empty", send: []frame{{fin | rsv1 | bin, "\x00"}, {fin | rsv1 | bin, ""}}, want: []frame{{fin | bin, ""}, {fin | bin, ""}}},

		{name: "in fragments", send: fragments(rsv1|text, deflated(prose(40_000)), 50), want: []frame{{fin | text, prose(40_000)}}},
		echoed("left uncompressed", frame{fin | text, prose(1000)}),
		refused("the bit on a fragment", websocket.ErrProtocol, frame{rsv1 | text, "\xf2\x48\xcd"}, frame{fin | rsv1 | more, "\xc9\xc9\x07\x00"}),
		refused("the bit on a ping", websocket.ErrProtocol, frame{fin | rsv1 | ping, "\x00"}),
		refused("garbage", websocket.ErrProtocol, frame{fin | rsv1 | bin, "\xff\xff\xff"}),
		refused("cut short", websocket.ErrProtocol, frame{fin | rsv1 | bin, deflated(noise(1000))[:500]}),
		{name: "more after a final block", send: []frame{{fin | rsv1 | text, "\xf3\x48\xcd\xc9\xc9\x07\x00" + "\xf2\x00\x11\x00\x00"}}, want: []frame{{fin | text, "HelloHello"}}},
		refused("endless final blocks", websocket.ErrProtocol, frame{fin | rsv1 | text, strings.Repeat("\x03\x00", 1025)}),
		refused("invalid text", websocket.ErrInvalidText, frame{fin | rsv1 | text, deflated("\xff")}),
		{
			name: "a reference to the message before", want: hello, fault: websocket.ErrProtocol,
			send: []frame{{fin | rsv1 | text, deflated("Hello")}, {fin | rsv1 | text, "\xf2\x00\x11\x00\x00"}},
		},
	} {
		x.run(t, compressing)
	}
}

func TestLargeCompressedMessageHasOneOpcodeAndCompressionBit(t *testing.T) {
	inBothRoles(t, compressing, func(t *testing.T, s *session) {
		message := noise(90_000) + prose(10_000)
		require.NoError(t, s.conn.Write(websocket.Binary, []byte(message)))
		frames := decode(t, s.client, s.Received())
		require.Len(t, frames, 1)
		assert.EqualValues(t, fin|rsv1|bin, frames[0].first)
		requireFrames(t, []frame{{fin | bin, message}}, []frame{frames[0].plain(t)})
	})
}

func TestMessageIsCompressedOnlyIfThatPays(t *testing.T) {
	s := serverSession(t, compressing)
	for message, want := range map[string]bool{prose(255): false, prose(256): true, noise(1000): false} {
		require.NoError(t, s.conn.Write(websocket.Binary, []byte(message)))
		assert.Equal(t, want, decode(t, false, s.Received())[0].first&rsv1 != 0, "%d bytes", len(message))
	}
}

func allocatedBy(fn func()) (bytes uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestInflatingStopsAtTheLimit(t *testing.T) {
	zeros := deflated(strings.Repeat("\x00", 256<<10)) + "\x00\x00\xff\xff"
	s := serverSession(t, websocket.Config{Compression: true, MaxMessage: 256 << 10})
	bomb := s.encode(frame{fin | rsv1 | bin, strings.Repeat(zeros, 400) + "\x00"})
	require.Less(t, len(bomb), 128<<10)
	assert.Less(t, allocatedBy(func() { s.Send(bomb) }), uint64(8<<20), "it holds 100 MiB")
	s.expectFault(websocket.ErrTooLarge)
}

// emptyBlocks is over 128 KiB that inflate to nothing.
var emptyBlocks = strings.Repeat("\x00\x00\x00\xff\xff", 27_000)

func TestLargePayloadIsInflatedOffTheLoopAndKeepsItsPlace(t *testing.T) {
	payload := emptyBlocks + deflated("large")
	for name, frames := range map[string][]frame{
		"one frame":              {{fin | rsv1 | text, payload}},
		"an empty last fragment": {{rsv1 | text, payload}, {fin | more, ""}},
	} {
		t.Run(name, func(t *testing.T) {
			inBothRoles(t, compressing, func(t *testing.T, s *session) {
				s.send(append(frames, frame{fin | text, "next"}, closeFrame(1000, ""))...)
				s.sim.Await(func() bool { return len(s.messages) == 2 })
				s.expect(frame{fin | text, "large"}, frame{fin | text, "next"}, closeFrame(1000, ""))
				s.finish(1000, "")
				assert.Zero(t, s.sim.Loop().Stats().Buffered)
			})
		})
	}
}

// whileInflating sends a large payload, and calls fn once that has arrived and before it is inflated.
// It returns when the inflating is done.
func (s *session) whileInflating(payload string, fn func()) {
	transport, gate, done := s.conn.Transport(), make(chan struct{}), false
	reactor.Offload(transport, nil, func(context.Context) (struct{}, error) { return <-gate, nil }, func(struct{}, error) {})
	s.send(frame{fin | rsv1 | text, emptyBlocks + payload}) // Results come in order, so its own waits for the gate.
	assert.Empty(s.t, s.messages)
	reactor.Offload(transport, nil, func(context.Context) (bool, error) { return true, nil }, func(bool, error) { done = true })
	fn()
	close(gate)
	s.sim.Await(func() bool { return done })
}

func TestPauseHoldsAMessageThatIsBeingInflated(t *testing.T) {
	s := serverSession(t, compressing)
	s.whileInflating(deflated("large"), s.conn.Transport().PauseRead)
	s.expect()
	s.conn.Transport().ResumeRead()
	s.expect(frame{fin | text, "large"})
}

func TestCloseDiscardsAMessageThatIsBeingInflated(t *testing.T) {
	s := serverSession(t, compressing)
	s.whileInflating(deflated("large"), func() {
		require.NoError(t, s.conn.Close(1000, ""))
		s.send(closeFrame(4000, ""))
	})
	s.expect(closeFrame(1000, ""))
	s.finish(4000, "")
	assert.Empty(t, s.messages)
}

func TestFaultInALargePayloadClosesWithItsCode(t *testing.T) {
	for payload, fault := range map[string]error{
		"\xff\xff":                   websocket.ErrProtocol,
		deflated("\xff"):             websocket.ErrInvalidText,
		deflated(prose(200<<10 + 1)): websocket.ErrTooLarge,
	} {
		s := serverSession(t, websocket.Config{Compression: true, MaxMessage: 200 << 10})
		s.whileInflating(payload, func() {})
		s.expectFault(fault)
	}
}

func TestIdleConnectionsKeepNoCompressor(t *testing.T) {
	const conns = 50
	liveHeap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // A sync.Pool outlives one collection.
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	sim, message := reactortest.New(t, reactor.Config{}), frame{fin | rsv1 | text, deflated(prose(300))}
	var sessions []*session
	for range conns {
		sessions = append(sessions, newSession(t, sim, compressing, false))
	}
	before := liveHeap()
	for _, s := range sessions {
		s.send(message)
		s.expect(message.plain(t))
	}
	assert.Less(t, (liveHeap()-before)/conns, int64(16<<10), "even an inflater's window takes 32 KiB")
	runtime.KeepAlive(sessions)
}
