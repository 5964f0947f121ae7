package reactor_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// bulk is enough for a relay to start splicing.
const bulk = 4 << 20

// relayOutcome is what Relay's done was given.
type relayOutcome struct {
	aToB, bToA int64
	err        error
}

// liveRelay is a relay on real sockets. a and b are the peers of its connections.
type liveRelay struct {
	t          *testing.T
	endA, endB *conntest.End
	a, b       *conntest.Peer
	outcome    chan relayOutcome
	otherPipes int
	onlyCopies bool // As on the portable back end.
}

func startRelay(t *testing.T, r *conntest.Rig, cfgA, cfgB reactor.ConnConfig) *liveRelay {
	open := func(cfg reactor.ConnConfig) (*conntest.End, *conntest.Peer) {
		h := conntest.Record(t, conntest.Script{})
		peer := conntest.Dial(t, r.Serve(h, reactor.ListenConfig{ConnConfig: cfg}).Addr())
		if cfg.TLS != nil {
			client := tls.Client(peer.Conn, cfg.TLS)
			require.NoError(t, client.Handshake())
			peer = conntest.NewPeer(t, client)
		}
		return h.Next(), peer
	}
	x := &liveRelay{t: t, outcome: make(chan relayOutcome, 1), onlyCopies: backends.Of(r.Group) == reactor.Portable}
	x.endA, x.a = open(cfgA)
	x.endB, x.b = open(cfgB)
	x.otherPipes = x.pipes()
	x.endA.Do(func(a *reactor.Conn) {
		assert.NoError(t, reactor.Relay(a, x.endB.Conn, func(aToB, bToA int64, err error) { x.outcome <- relayOutcome{aToB, bToA, err} }))
	})
	return x
}

// pipes returns how many descriptors of pipes the process has gained.
func (x *liveRelay) pipes() (n int) {
	if x.onlyCopies {
		return 0
	}
	for _, target := range testkit.Descriptors(x.t) {
		if strings.HasPrefix(target, "pipe:") {
			n++
		}
	}
	return n - x.otherPipes
}

func (x *liveRelay) pass(from, to *conntest.Peer, data []byte) {
	x.t.Helper()
	poured := from.Pour(data)
	to.ExpectBytes(data)
	require.NoError(x.t, testkit.Receive(x.t, poured))
}

// startSplicing sends from a until the relay has a pipe, and returns how much that took.
func (x *liveRelay) startSplicing() (sent int64) {
	x.t.Helper()
	testkit.Eventually(x.t, "the relay splices", func() bool {
		x.pass(x.a, x.b, conntest.Noise(7, 1<<20))
		sent += 1 << 20
		return x.onlyCopies || x.pipes() == 2
	})
	return sent
}

// finish ends both streams, a's first, and returns the outcome.
func (x *liveRelay) finish() relayOutcome {
	x.t.Helper()
	x.a.CloseWrite()
	x.b.ExpectEOF()
	x.b.CloseWrite()
	x.a.ExpectEOF()
	return testkit.Receive(x.t, x.outcome)
}

// C38
func TestRelayCarriesBothStreamsAtOnceAndCountsThem(t *testing.T) {
	var plain reactor.ConnConfig
	secure := reactor.ConnConfig{TLS: conntest.SelfSigned()}
	for name, cfg := range map[string][2]reactor.ConnConfig{
		"plain": {}, "small sockets": {smallSockets, smallSockets}, "small queues": {{MaxOutput: 1000}, {MaxOutput: 50_000, HighWater: 50_000}},
		"TLS on one side": {secure, plain}, "TLS on both": {secure, secure},
	} {
		t.Run(name, func(t *testing.T) {
			conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
				x, there, back := startRelay(t, r, cfg[0], cfg[1]), conntest.Noise(1, bulk/2), conntest.Noise(2, bulk/4)
				x.a.Pour(there)
				x.b.Pour(back)
				together(t, 2, func(i int) error { return conntest.Verify([]io.Reader{x.b, x.a}[i], [][]byte{there, back}[i]) })
				assert.Equal(t, relayOutcome{bulk / 2, bulk / 4, nil}, x.finish())
				assert.Zero(t, x.pipes())
				for _, end := range []*conntest.End{x.endA, x.endB} {
					assert.NoError(t, end.Err())
					assert.Equal(t, []string{"open", "close"}, end.Events())
				}
			})
		})
	}
}

// C38
func TestSplicedStreamOutlivesTheOtherAndCountsInStats(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		x := startRelay(t, r, reactor.ConnConfig{}, reactor.ConnConfig{})
		x.b.CloseWrite()
		x.a.ExpectEOF()
		sent := x.startSplicing() + bulk
		x.pass(x.a, x.b, conntest.Noise(1, bulk))
		x.a.CloseWrite()
		x.b.ExpectEOF()
		assert.Equal(t, relayOutcome{sent, 0, nil}, testkit.Receive(t, x.outcome))
		stats := r.Baseline()
		assert.EqualValues(t, sent, stats.BytesRead)
		assert.EqualValues(t, sent, stats.BytesWritten)
	})
}

// C38
func TestResetOfEitherEndOfASplicedStreamIsPassedOn(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		x := startRelay(t, r, reactor.ConnConfig{}, reactor.ConnConfig{})
		x.startSplicing()
		x.a.Reset()
		x.b.ExpectReset()
		assert.ErrorIs(t, testkit.Receive(t, x.outcome).err, syscall.ECONNRESET)

		x = startRelay(t, r, reactor.ConnConfig{}, reactor.ConnConfig{})
		x.startSplicing()
		release := looptest.Block(t, r.Next()) // So that the splice meets the dead peer.
		x.a.Send("for nobody")
		x.b.Reset()
		release()
		x.a.ExpectReset()
		assert.Error(t, testkit.Receive(t, x.outcome).err)
		assert.Zero(t, x.pipes())
	})
}

// C38
func TestRelaySurvivesRebuildsInMidStream(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		x, data := startRelay(t, r, reactor.ConnConfig{}, smallSockets), conntest.Noise(1, bulk)
		sent := x.startSplicing()
		x.a.Pour(data)
		for i := range 8 {
			looptest.Value(t, r.RebuildToward([]reactor.Backend{reactor.Epoll, reactor.Auto}[i%2]))
			x.b.ExpectBytes(data[i*bulk/8:][:bulk/8])
		}
		assert.Equal(t, relayOutcome{sent + bulk, 0, nil}, x.finish())
	})
}

// inputCounter is a layer that counts the input that is used.
type inputCounter struct {
	reactor.Handler
	total *atomic.Int64
}

func (l inputCounter) OnData(c *reactor.Conn, in []byte) int {
	used := l.Handler.OnData(c, in)
	l.total.Add(int64(used))
	return used
}

// C30, C38
func TestLayerSeesEveryRelayedByte(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		var total atomic.Int64
		count := func(next reactor.Handler) reactor.Handler { return inputCounter{next, &total} }
		x := startRelay(t, r, reactor.ConnConfig{Layers: []reactor.Layer{count}}, reactor.ConnConfig{})
		x.pass(x.a, x.b, conntest.Noise(1, bulk))
		assert.NoError(t, x.finish().err)
		assert.EqualValues(t, bulk, total.Load())
	})
}

// C38
func TestTLSStreamCutWithoutCloseNotifyIsPassedOnAsAReset(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		x := startRelay(t, r, reactor.ConnConfig{TLS: conntest.SelfSigned()}, reactor.ConnConfig{})
		x.pass(x.a, x.b, []byte("half"))
		require.NoError(t, x.a.Conn.(*tls.Conn).NetConn().(*net.TCPConn).CloseWrite())
		x.b.ExpectReset()
		assert.ErrorIs(t, testkit.Receive(t, x.outcome).err, io.ErrUnexpectedEOF)
	})
}

// C38
func TestFileSentBesideASplicedStreamKeepsItsPlace(t *testing.T) {
	content := conntest.Noise(3, largeRegion)
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		x, f := startRelay(t, r, smallSockets, smallSockets), fileOf(t, content)
		for _, end := range []*conntest.End{x.endA, x.endB} {
			x.pass(x.a, x.b, conntest.Noise(1, bulk/4))
			end.Do(func(c *reactor.Conn) { c.SendFile(f, 0, largeRegion) })
			x.a.Send("next")
			if end == x.endA {
				x.b.Expect("next")
				x.a.ExpectBytes(content)
			} else {
				x.b.ExpectBytes(append(bytes.Clone(content), "next"...))
			}
		}
		assert.Equal(t, relayOutcome{2 * (bulk/4 + 4), 0, nil}, x.finish())
	})
}

// C38
func TestRelayRefusesConnectionsOfTwoLoops(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, r *conntest.Rig) {
		h := conntest.Record(t, conntest.Script{})
		dialMany(t, r.Serve(h, reactor.ListenConfig{}).Addr(), 2)
		a, b := h.Next(), h.Next()
		a.Do(func(c *reactor.Conn) {
			err := reactor.Relay(c, b.Conn, nil)
			assert.ErrorIs(t, err, reactor.ErrConfig)
			assert.ErrorContains(t, err, "different loops")
		})
	})
}
