package reactor_test

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
	"github.com/ringloop/ringloop/tasks"
)

func adopt(t *testing.T, r *conntest.Rig, nc net.Conn, h reactor.Handler, cfg reactor.AdoptConfig) reactor.Handle {
	t.Helper()
	opened, err := r.Next().Adopt(nc, h, cfg)
	require.NoError(t, err)
	return looptest.Value(t, opened)
}

// netPair returns both ends of a connection of package net.
func netPair(t *testing.T, network string, wrap func(net.Listener) net.Listener) (accepted net.Conn, peer *conntest.Peer) {
	t.Helper()
	addr := "127.0.0.1:0"
	if network == "unix" {
		addr = conntest.SocketPath(t)
	}
	ln := conntest.Listen(t, network, addr)
	if wrap != nil {
		ln = wrap(ln)
	}
	peer = conntest.Dial(t, ln.Addr())
	accepted, err := ln.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _ = accepted.Close() })
	return accepted, peer
}

// tlsPair is netPair after a handshake. What the client writes goes through wire.
func tlsPair(t *testing.T, wrap func(net.Listener) net.Listener) (server *tls.Conn, client *conntest.Peer, wire *heldWrites) {
	t.Helper()
	accepted, raw := netPair(t, "tcp", wrap)
	wire = &heldWrites{Conn: raw}
	server, client = tls.Server(accepted, conntest.SelfSigned()), conntest.NewPeer(t, tls.Client(wire, conntest.SelfSigned()))
	done := client.Pour(nil)
	require.NoError(t, server.HandshakeContext(t.Context()))
	require.NoError(t, testkit.Receive(t, done))
	return server, client, wire
}

// heldWrites keeps what is written while holding is set.
type heldWrites struct {
	net.Conn
	holding bool
	held    []byte
}

func (w *heldWrites) Write(p []byte) (int, error) {
	if !w.holding {
		return w.Conn.Write(p)
	}
	w.held = append(w.held, p...)
	return len(p), nil
}

func TestAdoptOffersBufferedFirstAndTakesTheConn(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		nc, peer := netPair(t, r.Network, nil)
		peer.Send("in the socket")
		h, buffered := conntest.Record(t, conntest.Script{Data: conntest.Echo}), []byte("read, ")
		release := looptest.Block(t, r.Next())
		opened, err := r.Next().Adopt(nc, h, reactor.AdoptConfig{Buffered: buffered})
		require.NoError(t, err)
		clear(buffered)
		assert.False(t, opened.Cancel())
		require.ErrorIs(t, nc.Close(), net.ErrClosed)
		release()

		handle, end := looptest.Value(t, opened), h.Next()
		peer.Expect("read, in the socket")
		assert.Equal(t, nc.LocalAddr().String(), end.Conn.LocalAddr().String())
		assert.Equal(t, strings.TrimPrefix(nc.RemoteAddr().String(), "@"), end.Conn.RemoteAddr().String()) // net's name for no name.
		require.NoError(t, handle.Close())
		peer.ExpectEOF()
	})
}

func TestAdoptAfterThePeerHasReset(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		nc, peer := netPair(t, "tcp", nil)
		peer.Send("last")
		peer.AwaitAcknowledged()
		peer.Reset()
		h := conntest.Record(t, conntest.Script{})
		adopt(t, r, nc, h, reactor.AdoptConfig{})
		end := h.Next()
		require.ErrorIs(t, end.Err(), syscall.ECONNRESET)
		assert.Equal(t, "last", string(end.Input()))
		assert.Equal(t, nc.RemoteAddr().String(), end.Conn.RemoteAddr().String())
	})
}

func TestAdoptStartsTLSOnEitherSide(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		accepted, dialled := netPair(t, "tcp", nil)
		secure, h := reactor.ConnConfig{TLS: conntest.SelfSigned()}, conntest.Record(t, conntest.Script{})
		opened, err := r.Next().Adopt(dialled.Conn, h, reactor.AdoptConfig{ConnConfig: secure, Client: true})
		require.NoError(t, err)
		peeked := make([]byte, 3)
		_, err = io.ReadFull(accepted, peeked)
		require.NoError(t, err)
		adopt(t, r, accepted, conntest.Echo, reactor.AdoptConfig{ConnConfig: secure, Buffered: peeked})
		require.NoError(t, looptest.Value(t, opened).Send(t.Context(), []byte("x")))
		h.Next().Await("data")

		accepted, peer := netPair(t, "tcp", nil)
		opened, err = r.Next().Adopt(accepted, h, reactor.AdoptConfig{ConnConfig: secure})
		require.NoError(t, err)
		peer.Send("not TLS")
		assert.ErrorIs(t, looptest.Outcome(t, opened), reactor.ErrHandshake)
	})
}

func TestAdoptRefusesAndLeavesTheConnWithTheCaller(t *testing.T) {
	type wrapper struct{ *net.TCPConn }
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		refuses := func(nc net.Conn, peer *conntest.Peer, h reactor.Handler, cfg reactor.ConnConfig, want error, text string) {
			t.Helper()
			sent := peer.Pour([]byte("kept"))
			opened, err := r.Next().Adopt(nc, h, reactor.AdoptConfig{ConnConfig: cfg})
			require.ErrorIs(t, err, want)
			require.ErrorContains(t, err, text)
			assert.Nil(t, opened)
			conntest.NewPeer(t, nc).Expect("kept")
			require.NoError(t, testkit.Receive(t, sent))
		}
		none := reactor.ConnConfig{}
		nc, peer := netPair(t, "tcp", nil)
		refuses(nc, peer, nil, none, reactor.ErrConfig, "Handler")
		refuses(nc, peer, conntest.Echo, reactor.ConnConfig{MaxInput: -1}, reactor.ErrConfig, "MaxInput")
		refuses(nc, peer, conntest.Echo, reactor.ConnConfig{Control: conntest.Setting()}, reactor.ErrConfig, "Control")
		refuses(wrapper{nc.(*net.TCPConn)}, peer, conntest.Echo, none, errors.ErrUnsupported, "wrapper")

		server, client, _ := tlsPair(t, nil)
		refuses(server, client, conntest.Echo, none, errors.ErrUnsupported, "Adoptable")
		server, client, _ = tlsPair(t, reactor.Adoptable)
		refuses(server, client, conntest.Echo, reactor.ConnConfig{TLS: conntest.SelfSigned()}, reactor.ErrConfig, "TLS already")
		accepted, raw := netPair(t, "tcp", reactor.Adoptable)
		refuses(tls.Server(accepted, conntest.SelfSigned()), conntest.NewPeer(t, tls.Client(raw, conntest.SelfSigned())),
			conntest.Echo, none, errors.ErrUnsupported, "handshake")

		packets := conntest.Listen(t, "unixpacket", conntest.SocketPath(t))
		packetPeer := conntest.Dial(t, packets.Addr())
		refuses(conntest.Accept(t, packets).Conn, packetPeer, conntest.Echo, none, errors.ErrUnsupported, "not a stream")

		onLoop, err := netconn.Listen(r.Group, "tcp", "127.0.0.1:0", reactor.ListenConfig{})
		require.NoError(t, err)
		loopPeer := conntest.Dial(t, onLoop.Addr())
		loopEnd := conntest.Accept(t, onLoop)
		refuses(loopEnd.Conn, loopPeer, conntest.Echo, none, errors.ErrUnsupported, "netconn.Conn")
		loopEnd.Hangup()
		loopPeer.Hangup()

		_, err = r.Next().Adopt(nil, conntest.Echo, reactor.AdoptConfig{})
		require.ErrorIs(t, err, reactor.ErrConfig)
		_, err = r.Next().Adopt(loopPeer.Conn, conntest.Echo, reactor.AdoptConfig{})
		require.ErrorIs(t, err, net.ErrClosed)
		require.NoError(t, r.Close())
		refuses(server, client, conntest.Echo, none, tasks.ErrShutdown, "adopt")
	})
}

// Wherever the tls.Conn's read-ahead ends, each later record is offered as soon as it is whole.
func TestAdoptedTLSGoesOnFromAnyByte(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		const overhead = 22 // Of a TLS 1.3 record.
		for cut := range 2*(overhead+3) + 1 {
			server, client, wire := tlsPair(t, reactor.Adoptable)
			wire.holding = true
			for _, record := range []string{"one", "two", "six", "ten", "end"} {
				client.Send(record)
			}
			wire.holding = false
			_, err := wire.Write(wire.held[:overhead+3+cut])
			require.NoError(t, err)
			first := make([]byte, 2)
			_, err = io.ReadFull(server, first)
			require.NoError(t, err)

			h := conntest.Record(t, conntest.Script{Data: conntest.Echo})
			adopt(t, r, server, h, reactor.AdoptConfig{Buffered: first})
			_, err = wire.Write(wire.held[overhead+3+cut:])
			require.NoError(t, err)
			client.Expect("onetwosixtenend")
			end := h.Next()
			end.Do(func(c *reactor.Conn) {
				state, ok := c.TLS()
				assert.True(t, ok && state.HandshakeComplete)
			})
			client.CloseWrite()
			client.ExpectEOF()
			require.NoError(t, end.Err(), "cut at %d", cut)
		}
	})
}

func TestAdoptedTLSHasMetItsEndAlready(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		server, client, wire := tlsPair(t, reactor.Adoptable)
		wire.holding = true
		client.Send("all")
		client.CloseWrite()
		testkit.Renew(wire.SetWriteDeadline)
		_, err := wire.Conn.Write(wire.held)
		require.NoError(t, err)
		_, err = server.Read(make([]byte, 1))
		require.NoError(t, err)

		h := conntest.Record(t, conntest.Script{Data: conntest.Echo})
		adopt(t, r, server, h, reactor.AdoptConfig{})
		client.Expect("ll")
		client.ExpectEOF()
		require.NoError(t, h.Next().Err())
	})
}

func TestUsingAnAdoptedTLSConnEndsItWithAClearError(t *testing.T) {
	for name, misuse := range map[string]func(*tls.Conn){
		"Close": func(c *tls.Conn) { _ = c.Close() },
		"Write": func(c *tls.Conn) { _, _ = c.Write([]byte("x")) },
		"Read":  func(c *tls.Conn) { _, _ = c.Read(make([]byte, 1)) },
	} {
		for _, onLoop := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/onLoop=", onLoop), func(t *testing.T) {
				conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
					server, _, _ := tlsPair(t, reactor.Adoptable)
					h := conntest.Record(t, conntest.Script{Open: func(c *reactor.Conn) { _, _ = c.Write([]byte("hello")) }})
					both := func() {
						_, err := r.Next().Adopt(server, h, reactor.AdoptConfig{})
						assert.NoError(t, err)
						misuse(server)
					}
					if onLoop {
						looptest.Run(t, r.Next(), both)
					} else {
						both()
					}
					require.ErrorContains(t, h.Next().Err(), "after Adopt")
				})
			})
		}
	}
}

func TestAdoptAHijackedConnection(t *testing.T) {
	for _, secure := range []bool{false, true} {
		t.Run(fmt.Sprint("tls=", secure), func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				server := &http.Server{TLSConfig: conntest.SelfSigned(), ReadHeaderTimeout: testkit.WaitLimit}
				server.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					nc, rw, err := http.NewResponseController(w).Hijack()
					if assert.NoError(t, err) {
						buffered, _ := rw.Peek(rw.Reader.Buffered())
						_, err = r.Next().Adopt(nc, conntest.Echo, reactor.AdoptConfig{Buffered: buffered})
						assert.NoError(t, err)
					}
				})
				ln, served := conntest.Listen(t, "tcp", "127.0.0.1:0"), make(chan error, 1)
				peer := conntest.Dial(t, ln.Addr())
				if secure {
					go func() { served <- server.ServeTLS(reactor.Adoptable(ln), "", "") }()
					peer = conntest.NewPeer(t, tls.Client(peer, conntest.SelfSigned()))
				} else {
					go func() { served <- server.Serve(ln) }()
				}
				data := conntest.Noise(3, 2<<20)
				sent := peer.Pour(append([]byte("GET / HTTP/1.1\r\nHost: a\r\n\r\n"), data...))
				peer.ExpectBytes(data)
				require.NoError(t, testkit.Receive(t, sent))
				require.NoError(t, server.Close())
				require.ErrorIs(t, testkit.Receive(t, served), http.ErrServerClosed)
				peer.Echo("after its server")
			})
		})
	}
}

func TestMovingUnderFullTrafficLosesNothing(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		nc, peer := netPair(t, r.Network, nil)
		data, random := conntest.Noise(5, 7<<20), rand.New(rand.NewPCG(1, 2))
		sent, verified := peer.Pour(data), make(chan error, 1)
		go func() { verified <- conntest.Verify(peer, data) }()

		futures, left, moves := make(chan *tasks.Future[net.Conn], 1), len(data), 0
		onLoop := reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
			n, _ := c.Write(in[:1+random.IntN(min(len(in), 32<<10))])
			left -= n
			if left == 0 || random.IntN(3) == 0 {
				futures <- c.Detach()
			}
			return n
		})
		for ; left > 0; moves++ {
			reader := bufio.NewReader(nc)
			n, err := io.CopyN(nc, reader, int64(min(left-1, random.IntN(8<<10))))
			require.NoError(t, err)
			left -= int(n)
			buffered, _ := reader.Peek(reader.Buffered())
			adopt(t, r, nc, onLoop, reactor.AdoptConfig{Buffered: buffered})
			if moves%16 == 0 {
				r.Rebuild(reactor.Auto)
			}
			nc = looptest.Value(t, testkit.Receive(t, futures))
		}
		require.NoError(t, errors.Join(testkit.Receive(t, sent), testkit.Receive(t, verified), nc.Close()))
		peer.ExpectEOF()
		assert.Greater(t, moves, 50)
	})
}
