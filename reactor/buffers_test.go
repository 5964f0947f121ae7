package reactor_test

import (
	"crypto/tls"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

func awaitBuffered(t *testing.T, r *conntest.Rig, least, most int) {
	t.Helper()
	testkit.Eventually(t, "the buffers are counted", func() bool {
		n := r.Stats().Buffered
		return least <= n && n <= most
	})
}

// stalledPeer returns a connection whose socket is full, so that all writes are queued.
func stalledPeer(sim *reactortest.Sim, h reactor.Handler, cfg reactor.ConnConfig) *reactortest.Peer {
	peer := sim.Accept(h, cfg)
	peer.Stall()
	_, _ = peer.Conn().Write(make([]byte, 64<<10))
	sim.Settle()
	return peer
}

// C37
func TestBufferedCountsEachKindOfBufferUntilItsConnectionEnds(t *testing.T) {
	const size = 32 << 10
	data := make([]byte, size)
	for name, tc := range map[string]struct {
		hold func(*reactortest.Peer)
		want int
	}{
		"unused input":  {func(p *reactortest.Peer) { p.Send(string(data)) }, size},
		"by capacity":   {func(p *reactortest.Peer) { p.Send("x") }, 256},
		"queued output": {func(p *reactortest.Peer) { _, _ = p.Conn().Write(data) }, size},
		"a copied file": {func(p *reactortest.Peer) { p.Conn().SendFile(fileOf(t, data), 0, size) }, size},
		"shared bytes":  {func(p *reactortest.Peer) { _ = p.Conn().WriteShared(data) }, 80},
	} {
		t.Run(name, func(t *testing.T) {
			sim := reactortest.New(t, reactor.Config{})
			peer := stalledPeer(sim, reactor.HandlerFunc(useNothing), reactor.ConnConfig{})
			tc.hold(peer)
			sim.Settle()
			assert.Equal(t, tc.want, sim.Loop().Group().Stats().Buffered)
			peer.Reset()
			assert.Zero(t, sim.Loop().Stats().Buffered)
		})
	}
}

// C37
func TestBufferedCountsMailThatABlockedLoopHasYetToSee(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		handle, data := end.Handle(), conntest.Noise(0, 40_000)
		release := looptest.Block(t, r)
		assert.NoError(t, handle.TrySend(data))
		assert.GreaterOrEqual(t, r.Stats().Buffered, len(data))
		release()
		peer.ExpectBytes(data)
		awaitBuffered(t, r, 0, 0)
		peer.Hangup()
	})
}

// C37
func TestBufferedCountsTheInputOfAHandshake(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		const recordHeader = "\x16\x03\x01\x40\x00" // Of 16 KiB, which never all come.
		for _, finish := range []func(*conntest.End){(*conntest.End).Close, func(e *conntest.End) { e.Do(func(c *reactor.Conn) { c.Abort(nil) }) }} {
			end, peer := r.Pair(conntest.Script{Open: func(c *reactor.Conn) { c.StartTLS(conntest.SelfSigned(), nil) }}, reactor.ConnConfig{})
			peer.Send(recordHeader + strings.Repeat("x", 10_000))
			awaitBuffered(t, r, 10_000, 20_000)
			finish(end)
			awaitBuffered(t, r, 0, 0)
			peer.Hangup()
		}

		ln := r.Serve(conntest.Echo, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: conntest.SelfSigned()}})
		secure := conntest.NewPeer(t, tls.Client(conntest.Dial(t, ln.Addr()).Conn, conntest.SelfSigned()))
		secure.Echo("hello")
		awaitBuffered(t, r, 0, 0)
		secure.Hangup()
	})
}

// C9
func TestUnwritableConnectionTakesNoMoreInput(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	peer := stalledPeer(sim, conntest.Echo, reactor.ConnConfig{})
	piece := strings.Repeat("x", 50_000)
	peer.Send(piece, piece, piece, piece)
	stats := sim.Loop().Stats()
	assert.Equal(t, stats.QueuedOutput, int(stats.BytesRead), "all that was read has been answered")
	peer.Resume()
	assert.Equal(t, 64<<10+4*len(piece), len(peer.Received()))
}

// C9, C17
func TestUnwritableConnectionStillHearsHeartbeats(t *testing.T) {
	for _, timeouts := range []reactor.Timeouts{{ReadIdle: time.Minute}, {Idle: time.Minute}} {
		sim := reactortest.New(t, reactor.Config{})
		peer := stalledPeer(sim, conntest.Echo, withTimeouts(timeouts))
		_, _ = peer.Conn().Write(make([]byte, 1<<20))
		for range 5 {
			sim.Advance(50 * time.Second)
			peer.Send("ping")
		}
		assert.False(t, peer.Closed())
	}
}

// burst has the loop hold about n bytes for a moment.
func burst(sim *reactortest.Sim, n int) {
	peer := stalledPeer(sim, conntest.Echo, reactor.ConnConfig{})
	_, _ = peer.Conn().Write(make([]byte, n))
	peer.Reset()
}

// turnsIn returns how often the loop woke by itself while the clock advanced by d.
func turnsIn(sim *reactortest.Sim, d time.Duration) int {
	count := func(d time.Duration) int {
		before := sim.Loop().Stats().Turns
		sim.Advance(d)
		return int(sim.Loop().Stats().Turns - before)
	}
	return count(d) - count(1)
}

// C37, L7
func TestLoopWakesOnceToGiveBuffersBackAfterABurst(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	peak := reactor.GiveBuffersBack(sim.Loop())
	burst(sim, 512<<10)
	assert.Zero(t, turnsIn(sim, time.Hour), "too little to wake for")

	burst(sim, 2<<20)
	assert.Zero(t, sim.Loop().Stats().Timers)
	sim.Advance(9 * time.Second)
	burst(sim, 2<<20)
	sim.Advance(9 * time.Second)
	require.GreaterOrEqual(t, peak(), 2<<20, "they were needed again")
	sim.Advance(2 * time.Second)
	require.Zero(t, peak())
	assert.Zero(t, turnsIn(sim, time.Hour))
	assert.Zero(t, sim.Loop().Stats().Timers)
}

// C37, L7
func TestLoopDoesNotWakeForBuffersThatAreInUse(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	reactor.GiveBuffersBack(sim.Loop())
	sim.Accept(reactor.HandlerFunc(useNothing), reactor.ConnConfig{}).Send(strings.Repeat("x", 4<<20))
	assert.Zero(t, turnsIn(sim, time.Hour))
}

func TestSimulatedLoopSetsNoTimerForItsSpareBuffers(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	burst(sim, 2<<20)
	assert.Zero(t, turnsIn(sim, time.Hour))
}
