package websocket_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/reactor/websocket"
)

// exchange is what a peer sends to an echo, and what it must get back.
type exchange struct {
	name  string
	send  []frame
	want  []frame
	fault error // If it is set, its close frame follows want.
}

var codeOf = map[error]websocket.Code{
	websocket.ErrProtocol:    websocket.ProtocolError,
	websocket.ErrInvalidText: websocket.InvalidPayload,
	websocket.ErrTooLarge:    websocket.MessageTooBig,
}

// run plays the exchange in both roles, in one piece and cut small.
func (x exchange) run(t *testing.T, cfg websocket.Config) {
	for _, how := range []string{"whole", "cut"} {
		t.Run(x.name+"/"+how, func(t *testing.T) {
			inBothRoles(t, cfg, func(t *testing.T, s *session) {
				wire := s.encode(append(slices.Clip(x.send), frame{fin | ping, "last"})...)
				size := len(wire)
				if how == "cut" {
					size = 1 + len(wire)/300
				}
				for piece := range slices.Chunk([]byte(wire), size) {
					s.Send(string(piece))
				}
				if x.fault == nil {
					s.expect(append(slices.Clip(x.want), frame{fin | pong, "last"})...)
					assert.Zero(t, s.sim.Loop().Stats().Buffered)
				} else {
					s.expectFault(x.fault, x.want...)
				}
			})
		})
	}
}

func (s *session) expectFault(fault error, before ...frame) {
	s.t.Helper()
	s.expect(append(slices.Clip(before), closeFrame(codeOf[fault], ""))...)
	assert.True(s.t, s.EOF(), "FIN follows the close frame")
	s.CloseWrite()
	require.ErrorIs(s.t, s.outcome(), fault)
	code, _ := s.conn.PeerStatus()
	assert.Equal(s.t, websocket.AbnormalClosure, code)
}

func echoed(name string, frames ...frame) exchange { return exchange{name, frames, frames, nil} }

func refused(name string, fault error, frames ...frame) exchange {
	return exchange{name, frames, nil, fault}
}

func TestMessagesOfEachLengthAreEchoed(t *testing.T) {
	for _, n := range []int{0, 1, 125, 126, 127, 65535, 65536, 140_000} {
		echoed(fmt.Sprint(n), frame{fin | text, prose(n)}, frame{fin | bin, noise(n)}).run(t, websocket.Config{})
	}
}

func TestPingsAndFragments(t *testing.T) {
	for _, x := range []exchange{
		{name: "pings", send: []frame{{fin | ping, ""}, {fin | ping, noise(125)}}, want: []frame{{fin | pong, ""}, {fin | pong, noise(125)}}},
		{name: "a pong that nobody asked for", send: []frame{{fin | pong, "x"}}},
		{name: "fragments", send: fragments(bin, noise(1000), 7), want: []frame{{fin | bin, noise(1000)}}},
		{name: "empty fragments", send: []frame{{text, ""}, {more, "a"}, {more, ""}, {fin | more, ""}}, want: []frame{{fin | text, "a"}}},
		{name: "nothing but empty fragments", send: []frame{{bin, ""}, {fin | more, ""}}, want: []frame{{fin | bin, ""}}},
		{name: "characters cut by fragments", send: fragments(text, "κόσμε €𝄞\uFFFD\U0010FFFF", 1), want: []frame{{fin | text, "κόσμε €𝄞\uFFFD\U0010FFFF"}}},
		{
			name: "control frames between fragments",
			send: []frame{{text, "a"}, {fin | ping, "\xff"}, {more, "b"}, {fin | pong, "x"}, {fin | more, "c"}, {fin | text, "d"}},
			want: []frame{{fin | pong, "\xff"}, {fin | text, "abc"}, {fin | text, "d"}},
		},
	} {
		x.run(t, websocket.Config{})
	}
}

func TestBrokenFramingClosesWith1002(t *testing.T) {
	cases := map[string][]frame{
		"a long ping":              {{fin | ping, noise(126)}},
		"a fragmented ping":        {{ping, "a"}, {fin | more, "b"}},
		"a fragmented close":       {{closing, ""}},
		"a stray last fragment":    {{fin | more, "a"}},
		"a stray fragment":         {{more, "a"}},
		"a message inside another": {{text, "a"}, {fin | text, "b"}},
		"compression unasked":      {{fin | rsv1 | text, deflated("a")}},
		"rsv2":                     {{fin | rsv2 | bin, "a"}},
		"rsv3":                     {{fin | rsv3 | ping, "a"}},
		"half a close code":        {{fin | closing, "\x03"}},
		"a long close":             {closeFrame(1000, prose(124))},
	}
	for _, op := range []byte{3, 4, 5, 6, 7, 11, 12, 13, 14, 15} {
		cases[fmt.Sprint("opcode ", op)] = []frame{{fin | op, "a"}}
	}
	for _, code := range []websocket.Code{0, 999, 1004, 1005, 1006, 1015, 1016, 2999, 5000, 65535} {
		cases[fmt.Sprint("close code ", code)] = []frame{closeFrame(code, "")}
	}
	earlier := []frame{{fin | text, "earlier"}}
	for name, frames := range cases {
		exchange{name, slices.Concat(earlier, frames), earlier, websocket.ErrProtocol}.run(t, websocket.Config{})
	}
}

func TestWrongMaskingClosesWith1002(t *testing.T) {
	inBothRoles(t, websocket.Config{}, func(_ *testing.T, s *session) {
		s.Send(encode(s.client, frame{fin | text, "a"}))
		s.expectFault(websocket.ErrProtocol)
	})
}

func TestMalformedLengthClosesWith1002(t *testing.T) {
	for _, wire := range []string{"\x82\xfe\x00\x7d", "\x82\xff\x00\x00\x00\x00\x00\x00\xff\xff", "\x82\xff\x80\x00\x00\x00\x00\x01\x00\x00"} {
		t.Run(fmt.Sprintf("%x", wire), func(t *testing.T) {
			s := serverSession(t, websocket.Config{})
			s.Send(wire + testKey)
			s.expectFault(websocket.ErrProtocol)
		})
	}
}

func TestInvalidTextClosesWith1007(t *testing.T) {
	for _, bad := range []string{"\x80", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xfe", "\xe2\x82", "\xe2\x82a", "é\x80\x80\x80\x80"} {
		name := fmt.Sprintf("%x", bad)
		refused(name, websocket.ErrInvalidText, frame{fin | text, "κ" + bad}).run(t, websocket.Config{})
		refused(name+" in fragments", websocket.ErrInvalidText, fragments(text, "κ"+bad, 1)...).run(t, websocket.Config{})
		refused(name+" as a reason", websocket.ErrInvalidText, closeFrame(1000, bad)).run(t, websocket.Config{})
	}
}

func TestInvalidTextIsFoundBeforeItsFrameEnds(t *testing.T) {
	inBothRoles(t, websocket.Config{}, func(_ *testing.T, s *session) {
		wire := s.encode(frame{fin | text, "κ\xf4\x90\x80\x80"})
		s.Send(wire[:len(wire)-3])
		s.expect()
		s.Send(wire[len(wire)-3 : len(wire)-2])
		s.expectFault(websocket.ErrInvalidText)
	})
}

func TestMessagePastTheLimitClosesWith1009(t *testing.T) {
	const limit = 1000
	for _, x := range []exchange{
		echoed("at the limit", frame{fin | bin, noise(limit)}),
		{name: "fragments at the limit", send: fragments(bin, noise(limit), 300), want: []frame{{fin | bin, noise(limit)}}},
		{name: "inflated at the limit", send: []frame{{fin | rsv1 | text, deflated(prose(limit))}}, want: []frame{{fin | text, prose(limit)}}},
		{name: "grown by compression", send: []frame{{fin | rsv1 | bin, deflated(noise(limit))}}, want: []frame{{fin | bin, noise(limit)}}},
		refused("past it", websocket.ErrTooLarge, frame{fin | bin, noise(limit + 1)}),
		refused("fragments past it", websocket.ErrTooLarge, fragments(bin, noise(limit+1), 300)...),
		refused("inflated past it", websocket.ErrTooLarge, frame{fin | rsv1 | text, deflated(prose(limit + 1))}),
		refused("endless empty blocks", websocket.ErrTooLarge, fragments(rsv1|bin, strings.Repeat("\x00\x00\x00\xff\xff", limit), 100)...),
	} {
		x.run(t, websocket.Config{MaxMessage: limit, Compression: true})
	}
}

func TestClaimedLengthReservesNothing(t *testing.T) {
	s := serverSession(t, websocket.Config{})
	s.Send("\x82\xff\x00\x00\x00\x00\x01\x00\x00\x00" + testKey + "a")
	assert.InDelta(t, 256, s.sim.Loop().Stats().Buffered, 255)
	s.Send(noise(100_000))
	assert.InDelta(t, 150_000, s.sim.Loop().Stats().Buffered, 50_000)
	s.CloseWrite()
	require.ErrorIs(t, s.outcome(), io.ErrUnexpectedEOF)
	assert.Zero(t, s.sim.Loop().Stats().Buffered)
}

func TestPartialMessageCountsTowardTheBufferBudget(t *testing.T) {
	s := newSession(t, reactortest.New(t, reactor.Config{BufferBudget: 128 << 10}), websocket.Config{}, false)
	s.send(frame{bin, noise(512 << 10)})
	require.ErrorIs(t, s.outcome(), reactor.ErrBufferBudget)
}

func TestMaxInputDoesNotLimitMessages(t *testing.T) {
	echoed("70 kB", frame{fin | bin, noise(70_000)}).run(t, websocket.Config{Conn: reactor.ConnConfig{MaxInput: 256}})
}

func TestLargestMessageIsEchoedWithDefaultSettings(t *testing.T) {
	largest := frame{fin | bin, noise(16 << 20)}
	if race.Enabled { // There each copy of it takes a tenth of a second.
		largest.payload = largest.payload[:1<<20]
	}
	onEachBackend(t, func(t *testing.T, g *reactor.Group) {
		c := connect(t, serve(t, g, websocket.Config{}, echo))
		c.send(largest)
		c.expect(largest)
	})
}

func TestPeerThatIsStillSendingReads1009(t *testing.T) {
	onEachBackend(t, func(t *testing.T, g *reactor.Group) {
		w := newWatcher()
		c := connect(t, serve(t, g, websocket.Config{MaxMessage: 1000}, w))
		c.send(frame{fin | bin, noise(8 << 20)})
		c.expect(closeFrame(websocket.MessageTooBig, ""))
		c.expectEOF()
		require.ErrorIs(t, testkit.Receive(t, w.closed).err, websocket.ErrTooLarge)
	})
}

func TestPauseTakesEffectBetweenMessages(t *testing.T) {
	s := serverSession(t, websocket.Config{})
	s.onMessage = func(c *websocket.Conn, _ websocket.Kind, _ []byte) { c.Transport().PauseRead() }
	s.send(frame{fin | text, "a"}, frame{fin | ping, "p"}, frame{fin | text, "b"})
	assert.Equal(t, []string{"a"}, s.messages)
	s.conn.Transport().ResumeRead()
	s.expect(frame{fin | pong, "p"})
	assert.Equal(t, []string{"a", "b"}, s.messages)
}

func TestAppendingToAMessageSparesTheNext(t *testing.T) {
	s := serverSession(t, websocket.Config{})
	s.onMessage = func(c *websocket.Conn, k websocket.Kind, p []byte) { echo(c, k, append(p, '!')) }
	s.send(frame{fin | text, "a"}, frame{fin | text, "b"})
	s.expect(frame{fin | text, "a!"}, frame{fin | text, "b!"})
}

func TestSetHandlerTakesTheNextMessage(t *testing.T) {
	s := serverSession(t, websocket.Config{})
	s.onMessage = func(c *websocket.Conn, _ websocket.Kind, _ []byte) { c.SetHandler(echo) }
	s.send(frame{fin | text, "a"}, frame{fin | text, "b"})
	s.expect(frame{fin | text, "b"})
}

func TestAnyValidStreamIsEchoedHoweverItIsCut(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	rapid.Check(t, func(r *rapid.T) {
		s := newSession(t, sim, websocket.Config{Compression: true}, rapid.Bool().Draw(r, "client"))
		var sent, want []frame
		for _, message := range rapid.SliceOfN(rapid.StringN(0, 400, -1), 1, 5).Draw(r, "messages") {
			first, payload := rapid.SampledFrom([]byte{text, bin, rsv1 | text, rsv1 | bin}).Draw(r, "first"), message
			if first&rsv1 != 0 {
				payload = deflated(message)
			}
			for _, f := range fragments(first, payload, rapid.IntRange(1, 500).Draw(r, "fragment")) {
				if rapid.Bool().Draw(r, "ping") {
					sent, want = append(sent, frame{fin | ping, "p"}), append(want, frame{fin | pong, "p"})
				}
				sent = append(sent, f)
			}
			want = append(want, frame{fin | first&^rsv1, message})
		}
		for piece := range slices.Chunk([]byte(s.encode(sent...)), rapid.IntRange(1, 2000).Draw(r, "piece")) {
			s.Send(string(piece))
		}
		require.Equal(r, want, s.received())
		s.Reset()
	})
}
