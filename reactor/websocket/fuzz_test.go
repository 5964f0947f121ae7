package websocket_test

import (
	"encoding/binary"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/reactor/websocket"
)

// FuzzFrames gives an echo the same input whole, cut in two at every byte, and a byte at a time.
// Its answer must always be the same, and well formed.
func FuzzFrames(f *testing.F) {
	const limit = 300
	for _, frames := range [][]frame{
		{{fin | text, "κόσμε"}, {fin | bin, noise(130)}, closeFrame(1000, "bye")},
		{{text, "\xe2"}, {fin | ping, "p"}, {more, "\x82"}, {fin | more, "\xac"}},
		fragments(rsv1|text, deflated(prose(limit)), 9),
		{{fin | rsv1 | bin, deflated(prose(limit + 1))}},
		{{text, "\xed\xa0"}, {fin | more, "\x80"}},
		{{fin | more, ""}},
	} {
		f.Add([]byte(encode(true, frames...)), false)
		f.Add([]byte(encode(false, frames...)), true)
	}
	f.Fuzz(func(t *testing.T, in []byte, client bool) {
		sim, wire := reactortest.New(t, reactor.Config{}), string(in[:min(len(in), 400)])
		answer := func(send func(*session)) []frame {
			s := newSession(t, sim, websocket.Config{MaxMessage: limit, Compression: true}, client)
			send(s)
			s.CloseWrite()
			_ = s.outcome()
			require.Zero(t, sim.Loop().Stats().Buffered)
			return s.received()
		}

		want := answer(func(s *session) { s.Send(wire) })
		for i, f := range want {
			switch f.first {
			case fin | text:
				require.True(t, utf8.ValidString(f.payload))
			case fin | closing:
				require.Len(t, want, i+1, "nothing follows a close frame")
				require.True(t, f.payload == "" || binary.BigEndian.Uint16([]byte(f.payload)) >= 1000)
			default:
				require.Contains(t, []byte{fin | bin, fin | pong}, f.first)
			}
			require.LessOrEqual(t, len(f.payload), limit)
		}
		requireFrames(t, want, answer(func(s *session) { s.Trickle(wire) }))
		for i := 1; i < len(wire); i++ {
			requireFrames(t, want, answer(func(s *session) { s.Send(wire[:i], wire[i:]) }))
		}
	})
}

// FuzzExtensions checks that whatever a server answers to an offer, a client that made it can read.
func FuzzExtensions(f *testing.F) {
	f.Add([]byte(`a; b="c,\"", permessage-deflate; client_max_window_bits="9"; server_max_window_bits=15`))
	f.Fuzz(func(t *testing.T, offers []byte) {
		answer := websocket.AnswerOffers(offers)
		require.Equal(t, answer != "", websocket.MeetsOffer([]byte(answer)))
		if websocket.MeetsOffer(offers) && answer == "" {
			require.Regexp(t, "(?i)server_max_window_bits", string(offers), "only a small window is taken as an answer and not as an offer")
		}
	})
}
