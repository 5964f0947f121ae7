package main

import (
	"crypto/sha256"
	"io"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

func TestMain(m *testing.M) { servetest.Main(m, main) }

// eachWay runs test on each back end, with the client as a and then as b. The proxy
// must have let go of both connections afterwards.
func eachWay(t *testing.T, test func(t *testing.T, a, b servetest.Peer)) {
	backends.Each(t, func(t *testing.T, backend reactor.Backend) {
		upstream := servetest.Listen(t)
		g := backends.Group(t, reactor.Config{Backend: backend, Loops: 2})
		ln, err := g.Listen("tcp", "127.0.0.1:0", proxy{upstream: upstream.Addr().String()}, reactor.ListenConfig{ConnConfig: connConfig})
		require.NoError(t, err)
		idle := len(testkit.Descriptors(t))
		for a, name := range []string{"from the client", "from upstream"} {
			t.Run(name, func(t *testing.T) {
				ends := [2]servetest.Peer{servetest.Dial(t, ln.Addr().String()), servetest.Accept(t, upstream)}
				for i := range ends {
					ends[i].Send("hello")
					ends[1-i].Expect("hello")
				}
				test(t, ends[a], ends[1-a])
			})
			testkit.Eventually(t, "the pair is closed", func() bool { return len(testkit.Descriptors(t)) <= idle })
		}
	})
}

// C13, C15
func TestHalfCloseLeavesTheOtherDirectionOpen(t *testing.T) {
	eachWay(t, func(t *testing.T, a, b servetest.Peer) {
		a.Send("request")
		require.NoError(t, a.CloseWrite())
		assert.Equal(t, "request", b.Rest())

		const size = 8 << 20
		sent, received, done := sha256.New(), sha256.New(), make(chan error, 1)
		go func() {
			_, err := io.CopyN(io.MultiWriter(b, sent), rand.NewChaCha8([32]byte{}), size)
			_ = b.Close()
			done <- err
		}()
		n, err := io.Copy(received, a)
		require.NoError(t, err)
		require.NoError(t, testkit.Receive(t, done))
		assert.EqualValues(t, size, n)
		assert.Equal(t, sent.Sum(nil), received.Sum(nil))
	})
}

// C15
func TestResetIsPassedOnAsAReset(t *testing.T) {
	eachWay(t, func(t *testing.T, a, b servetest.Peer) {
		require.NoError(t, a.SetLinger(0))
		require.NoError(t, a.Close())
		_, err := io.ReadAll(b)
		assert.ErrorIs(t, err, syscall.ECONNRESET)
	})
}

// C8, C11
func TestStalledReaderHoldsUpItsSenderAndNothingElse(t *testing.T) {
	const addr = "127.0.0.1:9"
	flood := strings.Repeat("0123456789", 400_000)
	sim := reactortest.New(t, reactor.Config{})
	upstream := sim.Listen("tcp", addr)
	for sender := range 2 {
		ends := [2]*reactortest.Peer{sim.Accept(proxy{upstream: addr}, connConfig), upstream.Accept()}
		a, b := ends[sender], ends[1-sender]
		before := sim.Loop().Group().Stats().BytesRead
		b.Stall()
		a.Send(flood)
		a.CloseWrite()
		sim.Advance(time.Hour)
		assert.Less(t, int(sim.Loop().Group().Stats().BytesRead-before), 1<<20, "a socket buffer, the watermark, and what a pause holds")

		b.Send("the other way")
		a.Expect("the other way")
		b.Resume()
		b.Expect(flood)
		assert.True(t, b.EOF())
		assert.False(t, a.EOF())
	}
}

// C18
func TestShutdownNeverPassesACutStreamOffAsComplete(t *testing.T) {
	const addr = "127.0.0.1:9"
	sim := reactortest.New(t, reactor.Config{})
	upstream := sim.Listen("tcp", addr)
	var clients, servers [2]*reactortest.Peer
	for i := range clients {
		clients[i], servers[i] = sim.Accept(proxy{upstream: addr}, connConfig), upstream.Accept()
		servers[i].Send("one half, ")
	}
	sim.Shutdown(time.Minute)
	sim.Advance(time.Second)
	servers[0].Send("and the other")
	servers[0].CloseWrite()
	sim.Advance(time.Minute)

	assert.Equal(t, "one half, and the other", clients[0].Received())
	assert.True(t, clients[0].EOF())
	assert.True(t, clients[1].Closed())
	assert.False(t, clients[1].EOF())
	assert.False(t, servers[1].EOF())
}

// C28
func TestHeldInputIsPassedOnAheadOfAReset(t *testing.T) {
	const addr = "127.0.0.1:9"
	sim := reactortest.New(t, reactor.Config{})
	upstream := sim.Listen("tcp", addr)
	client, server := sim.Accept(proxy{upstream: addr}, connConfig), upstream.Accept()
	reply := strings.Repeat("0123456789", 24_000) // Fills the client's socket and queue, and part of a pause.
	client.Stall()
	server.Send(reply)
	server.Reset()
	client.Resume()
	assert.ErrorIs(t, client.Err(), syscall.ECONNRESET)
	assert.Equal(t, len(reply), len(client.Received()))
	assert.False(t, client.EOF())
}

// C18, C22
func TestCommandLogsARefusalRelaysAndObeysASignal(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		upstream := servetest.Listen(t)
		server := servetest.Start(t, b, "-upstream", upstream.Addr().String())
		early := servetest.Dial(t, server.Addr)
		early.Send("before the dial has finished")
		far := servetest.Accept(t, upstream)
		far.Expect("before the dial has finished")

		require.NoError(t, upstream.Close())
		refused := servetest.Dial(t, server.Addr)
		refused.Send("anybody there?")
		refused.ExpectEOF()
		server.Await(t, "no upstream.*connection refused")
		require.NoError(t, refused.Close())

		far.Send("still here")
		early.Expect("still here")
		server.Signal(t, syscall.SIGINT)
		require.NoError(t, far.CloseWrite())
		require.NoError(t, early.CloseWrite())
		for _, peer := range []servetest.Peer{early, far} {
			peer.ExpectEOF()
			require.NoError(t, peer.Close())
		}
		server.Wait(t)
	})
}

func TestCommandNeedsAnUpstream(t *testing.T) {
	out, err := servetest.Command(t.Context(), "-addr", "127.0.0.1:0").CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(out), "-upstream needs a HOST:PORT")
}
