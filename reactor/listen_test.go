package reactor_test

import (
	"context"
	"errors"
	"net"
	"os"
	"strconv"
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

func requireIPv6(t *testing.T) {
	t.Helper()
	ln, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		testkit.Unavailable(t, err)
	}
	require.NoError(t, ln.Close())
}

// loopsOf opens n connections, and counts them by the loop that serves them.
func loopsOf(t *testing.T, ln *reactor.Listener, h *conntest.Recorder, n int) map[*reactor.Loop]int {
	served := map[*reactor.Loop]int{}
	for range dialMany(t, ln.Addr(), n) {
		served[h.Next().Conn.Loop()]++
	}
	return served
}

// C19, C22
func TestEveryKindOfAddressCanBeServedAndDialled(t *testing.T) {
	for name, address := range map[string]func(*testing.T) (network, addr string){
		"IPv4": func(*testing.T) (string, string) { return "tcp4", "127.0.0.1:0" },
		"IPv6": func(t *testing.T) (string, string) { requireIPv6(t); return "tcp6", "[::1]:0" },
		"name": func(*testing.T) (string, string) { return "tcp", "localhost:0" },
		"path": func(t *testing.T) (string, string) { return "unix", conntest.SocketPath(t) },
		"abstract": func(t *testing.T) (string, string) {
			testkit.NeedsLinux(t, "abstract sockets")
			return "unix", "@" + conntest.SocketPath(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				network, addr := address(t)
				servers, clients := conntest.Record(t, conntest.Script{Data: conntest.Echo}), conntest.Record(t, conntest.Script{})
				ln, err := r.Listen(network, addr, servers, reactor.ListenConfig{})
				require.NoError(t, err)
				h := looptest.Value(t, r.Next().Dial(t.Context(), network, ln.Addr().String(), clients, reactor.ConnConfig{}))
				require.NoError(t, h.Send(t.Context(), []byte("hello")))
				require.NoError(t, h.Do(func(c *reactor.Conn) { assert.NoError(t, c.CloseWrite()) }))

				server, client := servers.Next(), clients.Next()
				require.NoError(t, errors.Join(server.Err(), client.Err()))
				require.Equal(t, "hello", string(client.Input()))
				require.Equal(t, ln.Addr().String(), server.Conn.LocalAddr().String())
				require.Equal(t, ln.Addr().String(), client.Conn.RemoteAddr().String())
				require.Equal(t, client.Conn.LocalAddr(), server.Conn.RemoteAddr())
				require.IsType(t, ln.Addr(), server.Conn.RemoteAddr())
			})
		})
	}
}

// C19
func TestConnectionsAreDealtRoundRobin(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 3}, func(t *testing.T, r *conntest.Rig) {
		h, l := conntest.Record(t, conntest.Script{}), r.Loops()
		require.Equal(t, map[*reactor.Loop]int{l[0]: 4, l[1]: 4, l[2]: 4}, loopsOf(t, r.Serve(h, reactor.ListenConfig{}), h, 12))
	})
}

// C19, G3
func TestBossAcceptsForWorkers(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, workers *conntest.Rig) {
		b, _ := workers.Backend()
		boss, h, l := conntest.New(t, reactor.Config{Backend: b}), conntest.Record(t, conntest.Script{Data: conntest.Echo}), workers.Loops()
		ln := workers.Serve(h, reactor.ListenConfig{Acceptors: boss.Group})
		require.Equal(t, map[*reactor.Loop]int{l[0]: 2, l[1]: 2}, loopsOf(t, ln, h, 4))

		peer := conntest.Dial(t, ln.Addr())
		peer.Echo("before")
		require.NoError(t, boss.Close())
		looptest.Value(t, ln.Closed())
		peer.Echo("after")

		ln = workers.Serve(h, reactor.ListenConfig{Acceptors: conntest.New(t, reactor.Config{Backend: b}).Group})
		workers.Shutdown(0, 0)
		looptest.Value(t, ln.Closed())
	})
}

// C19
func TestReusePortGivesEachLoopASocket(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, r *conntest.Rig) {
		h, before := conntest.Record(t, conntest.Script{}), testkit.Descriptors(t)
		ln := r.Serve(h, reactor.ListenConfig{ReusePort: true})
		sockets := map[string]bool{}
		for fd, socket := range testkit.Descriptors(t) {
			if before[fd] != socket {
				sockets[socket] = true
			}
		}
		require.Len(t, sockets, 2)
		require.Len(t, loopsOf(t, ln, h, 40), 2)
		_, err := ln.File()
		require.ErrorIs(t, err, errors.ErrUnsupported)
		require.NoError(t, ln.Close())
		conntest.Listen(t, "tcp", ln.Addr().String())
	})
}

// C19
func TestNoDelayAnd15SecondKeepAliveAreOnAndControlHasTheLastWord(t *testing.T) {
	delay := reactor.ConnConfig{Control: func(network, address string, c syscall.RawConn) error {
		assert.Equal(t, "tcp4", network)
		assert.Contains(t, address, "127.0.0.1:")
		return c.Control(func(fd uintptr) {
			assert.NoError(t, turningOffNoDelay(fd))
		})
	}}
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		for _, pair := range []func(conntest.Script, reactor.ConnConfig) (*conntest.End, *conntest.Peer){r.Pair, r.DialledPair} {
			end, _ := pair(conntest.Script{}, reactor.ConnConfig{})
			require.Equal(t, conntest.DefaultTuning, conntest.TuningOf(t, end.Conn))
			end, _ = pair(conntest.Script{}, delay)
			require.Equal(t, conntest.Tuning{KeepAlive: 1, Idle: 15, Interval: 15}, conntest.TuningOf(t, end.Conn))
		}
	})
}

// C6
func TestFullBacklogIsTakenAShareAtATime(t *testing.T) {
	const clients, mostInATurn = 400, 128
	for _, limit := range []int{0, 2 * clients} {
		t.Run("MaxConns "+strconv.Itoa(limit), func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				var turns looptest.Log[uint64]
				r.Network = "unix"
				ln := r.Serve(conntest.Record(t, conntest.Script{
					Open: func(*reactor.Conn) { turns.Add(r.Stats().Turns) },
				}), reactor.ListenConfig{MaxConns: limit})
				release := looptest.Block(t, r)
				dialMany(t, ln.Addr(), clients)
				release()
				opened := map[uint64]int{}
				for _, turn := range turns.Await(t, clients) {
					opened[turn]++
					require.LessOrEqual(t, opened[turn], mostInATurn)
				}
				conntest.Dial(t, ln.Addr())
				turns.Await(t, 1)
			})
		})
	}
}

// C20
func TestPausingAndResumingQueuesNothingForABusyLoop(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		ln := r.Serve(conntest.Echo, reactor.ListenConfig{})
		release := looptest.Block(t, r)
		require.Less(t, allocatedBy(func() {
			for range 50_000 {
				ln.Pause()
				ln.Resume()
			}
		}), uint64(100_000))
		release()
		conntest.Dial(t, ln.Addr()).Echo("resumed")
	})
}

// C20
func TestAcceptingPausesAtMaxConnsAndResumes(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, r *conntest.Rig) {
		h := conntest.Record(t, conntest.Script{Data: conntest.Echo})
		peers := dialMany(t, r.Serve(h, reactor.ListenConfig{MaxConns: 2}).Addr(), 5)
		for i, peer := range peers[:4] {
			peer.Echo("in")
			peers[i+1].Echo("in too")
			requireAsleep(t, r.Group)
			require.Equal(t, i+2, h.Waiting())
			peer.Hangup()
		}
	})
}

// C20
func TestCallerPausesAndResumesAccepting(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		h := conntest.Record(t, conntest.Script{Data: conntest.Echo})
		ln := r.Serve(h, reactor.ListenConfig{})
		early := conntest.Dial(t, ln.Addr())
		early.Echo("before")
		ln.Pause()
		late := conntest.Dial(t, ln.Addr())
		early.Echo("during")
		requireAsleep(t, r.Group)
		require.Equal(t, 1, h.Waiting())
		ln.Resume()
		late.Echo("after")
	})
}

// C20
func TestBlockedWorkerWithAFullQueueHoldsUpAcceptingAndLosesNobody(t *testing.T) {
	conntest.Each(t, reactor.Config{QueueLimit: 1}, func(t *testing.T, workers *conntest.Rig) {
		const clients = 1100
		b, _ := workers.Backend()
		boss, h := conntest.New(t, reactor.Config{Backend: b}), conntest.Record(t, conntest.Script{})
		workers.Network = "unix"
		// A limit makes it accept one at a time, so that the count is exact.
		ln := workers.Serve(h, reactor.ListenConfig{Acceptors: boss.Group, MaxConns: 2 * clients})
		release := looptest.Block(t, workers)
		require.NoError(t, workers.Execute(looptest.Nothing))
		before := len(testkit.Descriptors(t))
		dialMany(t, ln.Addr(), clients)
		taken := func() int { return len(testkit.Descriptors(t)) - before - clients }
		testkit.Eventually(t, "the boss has done its part", func() bool { return taken() >= 1024 })
		requireAsleep(t, boss.Group)
		require.Equal(t, 1024, taken())
		release()
		for range clients {
			h.Next()
		}
	})
}

// C21
func TestClosedListenerFreesItsAddressAndKeepsItsConnections(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		ln := r.Serve(conntest.Echo, reactor.ListenConfig{})
		peer := conntest.Dial(t, ln.Addr())
		peer.Echo("before")
		require.NoError(t, ln.Close())
		conntest.Listen(t, r.Network, ln.Addr().String())
		require.NoError(t, ln.Close(), "again")
		_, err := ln.File()
		require.ErrorIs(t, err, net.ErrClosed)

		peer.Echo("after")
		require.False(t, ln.Drained().IsDone())
		peer.Hangup()
		looptest.Value(t, ln.Drained())
	})
}

// C21
func TestListenerClosedFromItsOwnLoopServesWhatItAccepted(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, workers *conntest.Rig) {
		b, _ := workers.Backend()
		boss := conntest.New(t, reactor.Config{Backend: b})
		ln := workers.Serve(conntest.Echo, reactor.ListenConfig{Acceptors: boss.Group})
		release, before := looptest.Block(t, workers), len(testkit.Descriptors(t))
		peer := conntest.Dial(t, ln.Addr())
		testkit.Eventually(t, "it is accepted", func() bool { return len(testkit.Descriptors(t)) == before+2 })
		requireAsleep(t, boss.Group)
		looptest.Run(t, boss, func() { assert.NoError(t, ln.Close()) })
		looptest.Value(t, ln.Closed())
		release()
		peer.Echo("served")
	})
}

// C21
func TestListenerLeavesASuccessorsSocketFileAlone(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		r.Network = "unix"
		old, next := r.Serve(conntest.Echo, reactor.ListenConfig{}), r.Serve(conntest.Echo, reactor.ListenConfig{})
		require.NoError(t, os.Rename(next.Addr().String(), old.Addr().String()))
		require.NoError(t, old.Close())
		conntest.Dial(t, old.Addr()).Echo("the successor")
	})
}

// C21
func TestExportedSocketIsAdoptedWithoutRefusingAnybody(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		old := r.Serve(conntest.Echo, reactor.ListenConfig{})
		f, err := old.File()
		require.NoError(t, err)
		require.NoError(t, old.Close())
		waiting := conntest.Dial(t, old.Addr())

		for range 2 { // The first adopter's Close must leave the socket fit for the second.
			inherited, err := net.FileListener(f)
			require.NoError(t, err)
			ln, err := r.Group.Serve(inherited, conntest.Echo, reactor.ListenConfig{})
			require.NoError(t, err)
			require.ErrorIs(t, inherited.Close(), net.ErrClosed)
			require.Equal(t, old.Addr().String(), ln.Addr().String())
			waiting.Echo("no downtime")
			require.NoError(t, ln.Close())
			waiting = conntest.Dial(t, old.Addr())
		}
		require.NoError(t, f.Close())
	})
}

// C21, G12
func TestHundredsOfRestartsOnOnePort(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		// Other tests bind 127.0.0.1, so none of them takes this port in between.
		addr, cfg := "127.0.0.13:0", reactor.Config{Backend: b, Loops: 1}
		_, bystander := conntest.New(t, cfg).Pair(conntest.Script{Data: conntest.Echo}, reactor.ConnConfig{})
		together(t, 2, func(i int) error {
			for range 200 {
				g, err := reactor.NewGroup(cfg)
				if err != nil {
					return err
				}
				if i == 0 {
					addr, err = serveOnce(g, addr)
				}
				if err := errors.Join(err, g.Close()); err != nil {
					return err
				}
			}
			return nil
		})
		bystander.Echo("no stray close")
	})
}

func serveOnce(g *reactor.Group, addr string) (bound string, err error) {
	ln, err := g.Listen("tcp", addr, conntest.Echo, reactor.ListenConfig{})
	if err != nil {
		return "", err
	}
	peer, err := net.Dial("tcp", ln.Addr().String())
	if err != nil {
		return "", err
	}
	return ln.Addr().String(), errors.Join(echoInPieces(peer, []byte("hello"), 0), peer.Close())
}

func TestListenAndServeRunsUntilItsContextEnds(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		t.Setenv("RINGLOOP_BACKEND", b.String())
		taken := conntest.Listen(t, "tcp", "127.0.0.14:0")
		addr := taken.Addr().String()
		require.ErrorIs(t, reactor.ListenAndServe(t.Context(), addr, conntest.Echo), syscall.EADDRINUSE)
		require.NoError(t, taken.Close())

		ctx, stop := context.WithCancel(t.Context())
		result := make(chan error, 1)
		go func() { result <- reactor.ListenAndServe(ctx, addr, conntest.Echo) }()
		var peer *conntest.Peer
		testkit.Eventually(t, "it listens", func() bool {
			c, err := net.Dial("tcp", addr)
			if err == nil {
				peer = conntest.NewPeer(t, c)
			}
			return err == nil
		})
		peer.Echo("hello")
		stop()
		peer.ExpectEOF()
		peer.Hangup()
		require.NoError(t, testkit.Receive(t, result))
	})
}
