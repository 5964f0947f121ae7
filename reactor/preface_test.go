package reactor_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/tasks"
)

var proxiedLocal, proxiedRemote = netip.MustParseAddrPort("[2001:db8::1]:443"), netip.MustParseAddrPort("192.0.2.1:0")

func withPrefaces(prefaces ...reactor.Preface) reactor.ConnConfig {
	return reactor.ConnConfig{Prefaces: prefaces}
}

// passAfter is a preface that is done at once.
func passAfter(do func(*reactor.Conn)) reactor.Preface {
	return func(c *reactor.Conn, _ []byte) (int, bool) {
		do(c)
		return 0, true
	}
}

// waitAfter is a preface that is never done.
func waitAfter(do func(*reactor.Conn)) reactor.Preface {
	return func(c *reactor.Conn, _ []byte) (int, bool) {
		do(c)
		return 0, false
	}
}

// skipLine is a preface that uses one line.
func skipLine(_ *reactor.Conn, in []byte) (used int, done bool) {
	used = bytes.IndexByte(in, '\n') + 1
	return used, used > 0
}

// onceSpoken puts p off until there is input, so that the peer's dial has returned.
func onceSpoken(p reactor.Preface) reactor.Preface {
	return func(c *reactor.Conn, in []byte) (int, bool) {
		if len(in) == 0 {
			return 0, false
		}
		return p(c, in)
	}
}

// loggingOffers notes the input of each call of p.
func loggingOffers(log *looptest.Log[string], p reactor.Preface) reactor.Preface {
	return func(c *reactor.Conn, in []byte) (int, bool) {
		log.Add(string(in))
		return p(c, in)
	}
}

// prefaced connects to a new echo server that has cfg.
func prefaced(t *testing.T, r *conntest.Rig, cfg reactor.ConnConfig) (*conntest.Recorder, *conntest.Peer) {
	h := conntest.Record(t, conntest.Script{Data: conntest.Echo})
	return h, conntest.Dial(t, r.Serve(h, reactor.ListenConfig{ConnConfig: cfg}).Addr())
}

func requirePrefaceError(t *testing.T, err, cause error) {
	t.Helper()
	require.ErrorIs(t, err, reactor.ErrPreface)
	require.ErrorIs(t, err, cause)
}

// C31
func TestPrefacesTakeTurnsBeforeLayersAndOnOpen(t *testing.T) {
	var log looptest.Log[string]
	cfg := withPrefaces(loggingOffers(&log, skipLine), loggingOffers(&log, passAfter(func(*reactor.Conn) {})), loggingOffers(&log, skipLine))
	cfg.Layers = []reactor.Layer{tracing("layer ", &log)}
	peer := reactortest.New(t, reactor.Config{}).Accept(conntest.Echo, cfg)
	require.Equal(t, []string{""}, log.Take())
	peer.Send("a", "b\nc")
	require.Equal(t, []string{"a", "ab\nc", "c", "c"}, log.Take())
	peer.Send("\nrest")
	require.Equal(t, []string{"c\nrest", "layer open", "layer data rest"}, log.Take())
	peer.Expect("rest")
}

// C2, C31
func TestPrefaceIsOfferedInputAsOnDataIs(t *testing.T) {
	var log looptest.Log[string]
	sim := reactortest.New(t, reactor.Config{})
	h := conntest.Record(t, conntest.Script{Data: func(c *reactor.Conn, in []byte) int {
		assert.Zero(t, c.Mark())
		return conntest.Echo(c, in)
	}})
	peer := sim.Accept(h, withPrefaces(func(c *reactor.Conn, in []byte) (int, bool) {
		log.Add(fmt.Sprint(string(in), c.Mark()))
		c.SetMark(len(in))
		switch {
		case len(in) < 3:
			c.Need(3)
			return 0, false
		case in[0] != '.':
			return 1, false
		}
		c.Need(100) // Neither this nor the mark is the handler's.
		return 0, true
	}))
	peer.Send("a", "b", "cd", ".", "ef")
	require.Equal(t, []string{"0", "abcd0", "bcd0", "cd0", "cd.2", "d.0", "d.ef2", ".ef0"}, log.Take())
	require.Equal(t, ".ef", peer.Received())
}

// C31
func TestWhatFollowsAPrefaceArrivesWhole(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		data := conntest.Noise(0, 1<<20)
		_, peer := prefaced(t, r, withPrefaces(skipLine))
		poured := peer.Pour(append([]byte("header\n"), data...))
		peer.ExpectBytes(data)
		require.NoError(t, testkit.Receive(t, poured))
	})
}

// C7, C31
func TestPrefaceWritesInClearAheadOfTLS(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		data := conntest.Noise(0, 1<<20)
		file := fileOf(t, data)
		for _, secure := range []*tls.Config{nil, conntest.SelfSigned()} {
			cfg := smallSockets
			cfg.TLS = secure
			cfg.Prefaces = []reactor.Preface{passAfter(func(c *reactor.Conn) {
				c.Write([]byte("before"))
				c.SendFile(file, 0, int64(len(data)))
				c.WriteShared(data)
				_, secured := c.TLS()
				assert.False(t, secured)
			})}
			_, peer := prefaced(t, r, cfg)
			peer.Expect("before" + string(data) + string(data))
			if secure != nil {
				peer = conntest.NewPeer(t, tls.Client(peer.Conn, secure))
			}
			peer.Echo("after")
		}
	})
}

// C9, C31
func TestPrefaceGetsNoInputWhileUnwritable(t *testing.T) {
	sim, data := reactortest.New(t, reactor.Config{}), string(conntest.Noise(0, 1<<20))
	peer := sim.Accept(conntest.Echo, withPrefaces(func(c *reactor.Conn, in []byte) (int, bool) { return conntest.Echo(c, in), false }))
	peer.Stall()
	peer.Send(data)
	require.Less(t, peer.Conn().Queued(), 256<<10)
	peer.Resume()
	require.True(t, data == peer.Received())
}

// headed puts a header in front of the first write, and sends that in pieces of a given size.
type headed struct {
	net.Conn
	header string
	piece  int
	sent   func(n int)
}

func (h *headed) Write(p []byte) (int, error) {
	if h.header == "" {
		return h.Conn.Write(p)
	}
	for rest := h.header + string(p); rest != ""; {
		n, err := io.WriteString(h.Conn, rest[:min(len(rest), h.piece)])
		if err != nil {
			return 0, err
		}
		rest = rest[n:]
		h.sent(n)
	}
	h.header = ""
	return len(p), nil
}

// C25, C31
func TestHeaderAndClientHelloMayBeCutAnywhere(t *testing.T) {
	for _, piece := range []int{1, 9, 1 << 20} {
		t.Run(fmt.Sprint(piece), func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				var helloFrom looptest.Log[string]
				cfg := withPrefaces(skipLine, passAfter(func(c *reactor.Conn) { c.SetAddrs(proxiedLocal, proxiedRemote) }))
				cfg.TLS = conntest.SelfSigned()
				cfg.TLS.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
					helloFrom.Add(hello.Conn.RemoteAddr().String())
					return nil, nil
				}
				_, peer := prefaced(t, r, cfg)
				total := 0
				socket := &headed{peer.Conn, "header\n", piece, func(n int) {
					total += n
					if total < 20 {
						awaitBytesRead(t, r, total)
					}
				}}
				conntest.NewPeer(t, tls.Client(socket, conntest.SelfSigned())).Echo("secret")
				require.Equal(t, []string{proxiedRemote.String()}, helloFrom.Take())
			})
		})
	}
}

// C26, C31
func TestPrefaceServesTLSAndPlainOnOnePort(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		const handshakeRecord = 22
		secured := conntest.Record(t, conntest.Script{Open: func(c *reactor.Conn) { c.Write([]byte("open ")) }, Data: conntest.Echo})
		ln := r.Serve(conntest.Echo, reactor.ListenConfig{ConnConfig: withPrefaces(func(c *reactor.Conn, in []byte) (int, bool) {
			if len(in) > 0 && in[0] == handshakeRecord {
				c.SetHandler(secured)
				c.StartTLS(conntest.SelfSigned(), func() { c.Write([]byte("then ")) })
			}
			return 0, len(in) > 0
		})})
		conntest.Dial(t, ln.Addr()).Echo("plain")
		peer := conntest.NewPeer(t, tls.Client(conntest.Dial(t, ln.Addr()).Conn, conntest.SelfSigned()))
		peer.Send("data")
		peer.Expect("open then data")
	})
}

// C31
func TestStartTLSInAPrefaceReplacesTheConfigAndWaitsForAllPrefaces(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		chosen := conntest.SelfSigned()
		chosen.NextProtos = []string{"chosen"}
		cfg := withPrefaces(passAfter(func(c *reactor.Conn) {
			c.StartTLS(chosen, nil)
			c.Write([]byte("clear"))
		}), skipLine)
		cfg.TLS = conntest.SelfSigned()
		_, peer := prefaced(t, r, cfg)
		peer.Expect("clear")
		peer.Send("header\n")
		client := tls.Client(peer.Conn, chosen)
		conntest.NewPeer(t, client).Echo("secret")
		require.Equal(t, "chosen", client.ConnectionState().NegotiatedProtocol)
	})
}

// C25, C31
func TestClearTextAfterAHeaderNeverPassesForTLS(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		cfg := withPrefaces(skipLine)
		cfg.TLS = conntest.SelfSigned()
		h, peer := prefaced(t, r, cfg)
		peer.Send("header\nnot a ClientHello")
		err := r.Reports.Await(t, 1)[0]
		require.ErrorIs(t, err, reactor.ErrHandshake)
		require.NotErrorIs(t, err, reactor.ErrPreface)
		require.Zero(t, h.Waiting())
	})
}

// C22, C31
func TestDialledPrefaceWritesAHeaderBeforeTLS(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		cfg := withPrefaces(passAfter(func(c *reactor.Conn) { c.Write([]byte("CONNECT\n")) }), skipLine)
		cfg.TLS = conntest.SelfSigned()
		server := conntest.Listen(t, "tcp", "127.0.0.1:0")
		dialled := r.Next().Dial(t.Context(), "tcp", server.Addr().String(), conntest.Echo, cfg)
		peer := conntest.Accept(t, server)
		peer.Expect("CONNECT\n")
		require.False(t, dialled.IsDone())
		peer.Send("OK\n")
		conntest.NewPeer(t, tls.Server(peer.Conn, cfg.TLS)).Echo("secret")
		require.NoError(t, looptest.Outcome(t, dialled))
	})
}

// prefaceEndings are the ways in which a preface can end its connection.
var prefaceEndings = map[string]struct {
	do    func(*reactor.Conn)
	cause error // Nil if it is no failure.
	reset bool
}{
	"Close":          {func(c *reactor.Conn) { c.Close() }, nil, false},
	"Handle.Close":   {func(c *reactor.Conn) { c.PauseRead(); _ = c.Handle().Close() }, nil, false},
	"CloseWithError": {func(c *reactor.Conn) { _ = c.CloseWithError(errTestCause) }, errTestCause, false},
	"Abort":          {func(c *reactor.Conn) { c.Abort(errTestCause) }, errTestCause, true},
	"panic":          {func(*reactor.Conn) { panic("preface") }, tasks.ErrPanic, true},
	"bad SetAddrs":   {func(c *reactor.Conn) { c.SetAddrs(proxiedLocal, netip.AddrPort{}) }, reactor.ErrConfig, true},
	"bad Timeouts":   {func(c *reactor.Conn) { c.SetTimeouts(reactor.Timeouts{Idle: -1}) }, reactor.ErrConfig, true},
}

// C4, C31
func TestNobodyHearsOfAConnectionThatAPrefaceEnds(t *testing.T) {
	for name, ending := range prefaceEndings {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				var heard looptest.Log[string]
				cfg := withPrefaces(onceSpoken(passAfter(func(c *reactor.Conn) {
					c.Write([]byte("sorry"))
					ending.do(c)
				})), loggingOffers(&heard, skipLine))
				cfg.Layers, cfg.TLS = []reactor.Layer{tracing("", &heard)}, conntest.SelfSigned()
				provoke := func(peer *conntest.Peer) {
					peer.Send("hello\n")
					if ending.reset {
						peer.ExpectReset()
					} else {
						peer.Expect("sorry")
						peer.ExpectEOF()
					}
					peer.Hangup()
				}

				ln := r.Serve(conntest.Echo, reactor.ListenConfig{ConnConfig: cfg})
				provoke(conntest.Dial(t, ln.Addr()))
				require.NoError(t, ln.Close())
				looptest.Value(t, ln.Drained())
				if ending.cause != nil {
					looptest.Reported(t, &r.Reports, ending.cause)
				}

				server := conntest.Listen(t, "tcp", "127.0.0.1:0")
				dialled := r.Next().Dial(t.Context(), "tcp", server.Addr().String(), conntest.Echo, cfg)
				provoke(conntest.Accept(t, server))
				requirePrefaceError(t, looptest.Outcome(t, dialled), cmp.Or(ending.cause, net.ErrClosed))
				if ending.cause == tasks.ErrPanic || ending.cause == reactor.ErrConfig {
					looptest.Reported(t, &r.Reports, ending.cause)
				}
				require.Empty(t, heard.Take())
			})
		})
	}
}

// C31
func TestMisuseAroundAPrefaceIsReportedOnce(t *testing.T) {
	for want, cfg := range map[string]reactor.ConnConfig{
		"returned -1 for 1 bytes":     withPrefaces(onceSpoken(func(*reactor.Conn, []byte) (int, bool) { return -1, true })),
		"returned 2 for 1 bytes":      withPrefaces(onceSpoken(func(*reactor.Conn, []byte) (int, bool) { return 2, true })),
		"StartTLS needs a tls.Config": withPrefaces(onceSpoken(passAfter(func(c *reactor.Conn) { c.StartTLS(nil, nil) }))),
		"nil Handler":                 withPrefaces(onceSpoken(passAfter(func(c *reactor.Conn) { c.SetHandler(nil) }))),
		"has called CloseWrite":       {TLS: conntest.SelfSigned(), Prefaces: []reactor.Preface{onceSpoken(passAfter(func(c *reactor.Conn) { c.CloseWrite() }))}},
		"SetAddrs outside a Preface": {
			Prefaces: []reactor.Preface{onceSpoken(passAfter(func(*reactor.Conn) {}))},
			Layers:   []reactor.Layer{keepingDoor(func(c *reactor.Conn, _ func()) { c.SetAddrs(proxiedLocal, proxiedRemote) })},
		},
	} {
		t.Run(want, func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				h, peer := prefaced(t, r, cfg)
				peer.Send("x")
				peer.ExpectReset()
				r.Baseline()
				reports := r.Reports.Take()
				require.Len(t, reports, 1)
				require.ErrorContains(t, reports[0], want)
				require.Zero(t, h.Waiting())
			})
		})
	}
}

// C31
func TestNilPrefaceIsRefused(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		_, err := r.Listen("tcp", "127.0.0.1:0", conntest.Echo, reactor.ListenConfig{ConnConfig: withPrefaces(skipLine, nil)})
		require.ErrorIs(t, err, reactor.ErrConfig)
		require.ErrorContains(t, err, "index 1")
	})
}

// C15, C31
func TestHandlerReadsOnAfterAPrefacesCloseWrite(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{}, withPrefaces(passAfter(func(c *reactor.Conn) { assert.NoError(t, c.CloseWrite()) })))
		peer.ExpectEOF()
		peer.Send("upload")
		peer.CloseWrite()
		require.NoError(t, end.Err())
		require.Equal(t, "upload", string(end.Input()))
	})
}

// C28, C31
func TestPeerThatLeavesAtEachPointOfThePrefaces(t *testing.T) {
	const headers, stream = "a\nb\n", "a\nb\nc"
	for cause, leave := range map[error]func(*conntest.Peer){
		io.ErrUnexpectedEOF: (*conntest.Peer).CloseWrite,
		syscall.ECONNRESET:  (*conntest.Peer).Reset,
	} {
		t.Run(cause.Error(), func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				h := conntest.Record(t, conntest.Script{})
				ln := r.Serve(h, reactor.ListenConfig{ConnConfig: withPrefaces(skipLine, skipLine)})
				for n := range len(stream) + 1 {
					release := looptest.Block(t, r.Next()) // So the input and its end are found together.
					peer := conntest.Dial(t, ln.Addr())
					peer.Send(stream[:n])
					peer.AwaitAcknowledged()
					leave(peer)
					release()
					if n < len(headers) {
						requirePrefaceError(t, r.Reports.Await(t, 1)[0], cause)
						require.Zero(t, h.Waiting())
						continue
					}
					end := h.Next()
					if cause == syscall.ECONNRESET {
						require.ErrorIs(t, end.Err(), cause)
					} else {
						require.NoError(t, end.Err())
					}
					require.NotErrorIs(t, end.Err(), reactor.ErrPreface)
					require.Equal(t, stream[len(headers):n], string(end.Input()))
				}
			})
		})
	}
}

// C11, C23, C31
func TestPrefaceWaitsForOffloadedWorkByPausing(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		var admitted reactor.Key[bool]
		proceed := make(chan struct{})
		h, peer := prefaced(t, r, withPrefaces(func(c *reactor.Conn, _ []byte) (int, bool) {
			if admitted.Get(c) {
				return 0, true
			}
			c.PauseRead()
			reactor.Offload(c, nil, func(context.Context) (bool, error) { <-proceed; return true, nil }, func(ok bool, _ error) {
				admitted.Set(c, ok)
				c.ResumeRead()
			})
			return 0, false
		}))
		data := conntest.Noise(0, 1<<20) // More than a preface that is not paused may leave unused.
		poured := peer.Pour(data)
		awaitBytesRead(t, r, 64<<10)
		require.Zero(t, h.Waiting())
		close(proceed)
		peer.ExpectBytes(data)
		require.NoError(t, testkit.Receive(t, poured))
	})
}

// C11, C31
func TestPausedPrefaceOutlastsAFINAndIsCalledAgainWithNoInput(t *testing.T) {
	sim, calls := reactortest.New(t, reactor.Config{}), 0
	h := conntest.Record(t, conntest.Script{})
	peer := sim.Accept(h, withPrefaces(func(c *reactor.Conn, _ []byte) (int, bool) {
		calls++
		c.PauseRead()
		c.AfterFunc(time.Second, c.ResumeRead)
		return 0, calls == 2
	}))
	peer.CloseWrite()
	require.Zero(t, h.Waiting())
	sim.Advance(time.Second)
	end := h.Next()
	require.Equal(t, []string{"open"}, end.Events(), "the pause and the timer outlast the preface")
	sim.Advance(time.Second)
	require.Equal(t, []string{"open", "eof", "close"}, end.Events())
}

// C23, C29, C31
func TestResetEndsAPausedPrefaceAndItsWork(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		var causes looptest.Log[error]
		_, peer := prefaced(t, r, withPrefaces(waitAfter(func(c *reactor.Conn) {
			c.PauseRead()
			c.Write([]byte("wait"))
			reactor.Offload(c, nil, func(ctx context.Context) (int, error) {
				<-ctx.Done()
				return 0, context.Cause(ctx)
			}, func(_ int, err error) { causes.Add(err) })
		})))
		peer.Expect("wait")
		peer.Reset()
		requirePrefaceError(t, causes.Await(t, 1)[0], syscall.ECONNRESET)
		requirePrefaceError(t, r.Reports.Await(t, 1)[0], syscall.ECONNRESET)
	})
}

// C12, C31
func TestHandleWorksDuringAndAfterAPreface(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		handles := make(chan reactor.Handle, 1)
		_, peer := prefaced(t, r, withPrefaces(passAfter(func(c *reactor.Conn) { handles <- c.Handle() }), skipLine))
		h := testkit.Receive(t, handles)
		require.NoError(t, h.Send(t.Context(), []byte("during")))
		require.NoError(t, h.WaitSent(t.Context()))
		peer.Expect("during")
		peer.Send("\n")
		peer.Echo("open")
		require.NoError(t, h.Send(t.Context(), []byte("after")))
		peer.Expect("after")
	})
}

// C31
func TestAllPrefacesShareOneHandshakeTimeout(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	cfg := withPrefaces(skipLine, skipLine)
	cfg.HandshakeTimeout, cfg.Timeouts.ReadIdle = time.Minute, 40*time.Second
	slow, quick := sim.Accept(conntest.Echo, cfg), sim.Accept(conntest.Echo, cfg)
	paused := sim.Accept(conntest.Echo, withPrefaces(waitAfter((*reactor.Conn).PauseRead)))
	sim.Advance(time.Minute - 1) // ReadIdle starts with OnOpen.
	slow.Send("one\n")
	quick.Send("one\ntwo\n")
	require.False(t, slow.Closed())
	sim.Advance(1)
	requirePrefaceError(t, slow.Err(), os.ErrDeadlineExceeded)
	requirePrefaceError(t, paused.Err(), os.ErrDeadlineExceeded)
	require.False(t, quick.Closed())
	sim.Advance(40 * time.Second)
	require.ErrorContains(t, quick.Err(), "nothing received")
}

// C17, C31
func TestTimeoutsFromAPrefaceReplaceThoseOfTheConfig(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	accept := func(timeouts reactor.Timeouts, last reactor.Preface) *reactortest.Peer {
		cfg := withPrefaces(passAfter(func(c *reactor.Conn) { c.SetTimeouts(timeouts) }), last)
		cfg.Timeouts.ReadIdle = time.Second
		return sim.Accept(conntest.Echo, cfg)
	}
	pass := passAfter(func(*reactor.Conn) {})
	off, longer, waiting := accept(reactor.Timeouts{}, pass), accept(readIdleMinute, pass), accept(reactor.Timeouts{Idle: time.Second}, skipLine)
	sim.Advance(time.Second)
	requirePrefaceError(t, waiting.Err(), os.ErrDeadlineExceeded)
	require.False(t, longer.Closed())
	sim.Advance(time.Hour)
	require.ErrorIs(t, longer.Err(), os.ErrDeadlineExceeded)
	require.False(t, off.Closed())
}

// C3, C31
func TestInputThatAPrefaceLeavesIsBounded(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	small := withPrefaces(skipLine)
	small.MaxInput = 100
	for most, cfg := range map[int]reactor.ConnConfig{
		64<<10 - 1: withPrefaces(waitAfter(func(c *reactor.Conn) { c.Need(1 << 20) })),
		100:        small,
	} {
		peer := sim.Accept(conntest.Echo, cfg)
		peer.Send(strings.Repeat("x", most))
		require.False(t, peer.Closed())
		peer.Send("x")
		requirePrefaceError(t, peer.Err(), reactor.ErrInputFull)
	}
}

// C18, C22, C31
func TestShutdownAndCancellationEndAPrefaceAtOnce(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		var offers looptest.Log[string]
		cfg := withPrefaces(loggingOffers(&offers, skipLine))
		cfg.HandshakeTimeout = time.Hour
		h, peer := prefaced(t, r, cfg)
		addr := conntest.Listen(t, "tcp", "127.0.0.1:0").Addr().String()
		ctx, cancel := context.WithCancel(t.Context())
		cancelled, pending := r.Next().Dial(ctx, "tcp", addr, h, cfg), r.Next().Dial(t.Context(), "tcp", addr, h, cfg)
		offers.Await(t, 3)

		cancel()
		require.ErrorIs(t, looptest.Outcome(t, cancelled), context.Canceled)
		looptest.Value(t, r.Shutdown(0, time.Hour))
		require.ErrorIs(t, looptest.Outcome(t, pending), tasks.ErrShutdown)
		peer.ExpectReset()
		require.Zero(t, h.Waiting())
	})
}

// C31
func TestPrefaceSurvivesARebuild(t *testing.T) {
	backends.RequireAll(t)
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		_, peer := prefaced(t, r, withPrefaces(skipLine))
		for i, b := range []reactor.Backend{reactor.Epoll, reactor.IOURing} {
			peer.Send("x")
			awaitBytesRead(t, r, i+1)
			looptest.Value(t, r.RebuildToward(b))
		}
		peer.Send("\nrest")
		peer.Expect("rest")
	})
}

// C31
func TestSetAddrsChangesOneConnectionForGood(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		cfg := withPrefaces(func(c *reactor.Conn, in []byte) (int, bool) {
			if string(in) == "proxied" {
				c.SetAddrs(proxiedLocal, proxiedRemote)
			}
			return 0, len(in) > 0
		})
		h, peer := prefaced(t, r, cfg)
		peer.Echo("proxied")
		accepted := h.Next()
		conntest.Dial(t, peer.RemoteAddr()).Echo("direct")
		require.Equal(t, peer.RemoteAddr().String(), h.Next().Conn.LocalAddr().String())

		dialled, _ := r.DialledPair(conntest.Script{}, withPrefaces(passAfter(func(c *reactor.Conn) {
			_ = c.LocalAddr() // A dial keeps the answer.
			c.SetAddrs(proxiedLocal, proxiedRemote)
		})))
		peer.Hangup()
		require.NoError(t, accepted.Err())
		for _, end := range []*conntest.End{accepted, dialled} {
			require.Equal(t, proxiedLocal, end.Conn.LocalAddr().(*net.TCPAddr).AddrPort())
			require.Equal(t, proxiedRemote, end.Conn.RemoteAddr().(*net.TCPAddr).AddrPort())
		}
	})
}

// C31
func TestFinishedPrefaceLeavesNothingBehind(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(conntest.Echo, withPrefaces(skipLine))
	extras := reflect.ValueOf(peer.Conn()).Elem().FieldByName("stream").FieldByName("extras")
	require.False(t, extras.IsNil())
	peer.Send("head", "er\n")
	require.True(t, extras.IsNil())
	require.Zero(t, hook.Buffers(sim.Loop()))
	require.Zero(t, sim.Loop().Stats().Timers)
}
