package websocket_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/http1"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/reactor/websocket"
	"github.com/ringloop/ringloop/tasks"
)

func newHTTP1(t testing.TB, cfg http1.Config) reactor.Handler {
	server, err := http1.New(cfg)
	require.NoError(t, err)
	return server
}

func routeTo(handler func(http1.Response, *http1.Request)) http1.Config {
	return http1.Config{Routes: []http1.Route{{Pattern: "/ws", Handler: handler}}}
}

func TestRoutesFieldsAreInTheResponseAndItsTimeoutsEnd(t *testing.T) {
	sim, u := reactortest.New(t, reactor.Config{}), newUpgrader(t, websocket.Config{PingInterval: -1})
	peer := sim.Accept(newHTTP1(t, routeTo(func(w http1.Response, r *http1.Request) {
		_ = w.Header("Set-Cookie", "a=1")
		assert.NoError(t, u.Upgrade(w, r, echo))
	})), reactor.ConnConfig{})
	peer.Trickle(handshake())
	assert.Regexp(t, "^HTTP/1.1 101 (?s).*\r\nSet-Cookie: a=1\r\n", peer.Received())
	sim.Advance(1000 * pingInterval)
	peer.Send(encode(true, frame{fin | text, "a"}))
	peer.Expect(encode(false, frame{fin | text, "a"}))
}

func TestRefusedUpgradeLeavesTheConnectionToHTTP(t *testing.T) {
	sim, u := reactortest.New(t, reactor.Config{}), newUpgrader(t, websocket.Config{})
	var h websocket.Handler
	var err error
	peer := sim.Accept(newHTTP1(t, routeTo(func(w http1.Response, r *http1.Request) { err = u.Upgrade(w, r, h) })), reactor.ConnConfig{})
	expect := func(wire, status string, want error) {
		t.Helper()
		peer.Send(wire)
		assert.Regexp(t, "^HTTP/1.1 "+status, peer.Received())
		assert.ErrorIs(t, err, want)
	}
	expect(handshake(), "500", reactor.ErrConfig)
	h = echo
	expect(handshake("Origin: null"), "403", websocket.ErrHandshake)
	expect(handshake(), "101", nil)
}

// panicker fails in OnOpen.
type panicker struct{ *session }

func (panicker) OnOpen(*websocket.Conn) { panic("oops") }

func TestPanicInOnOpenEndsTheConnection(t *testing.T) {
	s, u := &session{t: t}, newUpgrader(t, websocket.Config{})
	s.sim = reactortest.New(t, reactor.Config{OnError: func(error) {}})
	s.sim.Accept(newHTTP1(t, routeTo(func(w http1.Response, r *http1.Request) { _ = u.Upgrade(w, r, panicker{s}) })), reactor.ConnConfig{}).Send(handshake())
	require.ErrorIs(t, s.outcome(), tasks.ErrPanic)
}

func TestUpgradeAllocatesOnlyItsConn(t *testing.T) {
	sim, least := reactortest.New(t, reactor.Config{}), uint64(math.MaxUint64)
	u := newUpgrader(t, websocket.Config{Compression: true, Subprotocols: []string{"chat"}, PingInterval: -1})
	server := newHTTP1(t, routeTo(func(w http1.Response, r *http1.Request) {
		least = min(least, allocatedBy(func() { _ = u.Upgrade(w, r, echo) }))
	}))
	for range 10 { // The first fill the pools.
		peer := sim.Accept(server, reactor.ConnConfig{})
		peer.Send(handshake(offerDeflate, "Sec-WebSocket-Protocol: a, chat", "Origin: https://example.com"))
		require.Contains(t, peer.Received(), agreedDeflate)
	}
	if !race.Enabled { // There more escapes.
		assert.EqualValues(t, 64, least)
	}
}
