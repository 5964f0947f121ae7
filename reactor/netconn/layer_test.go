package netconn_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

func withPreface(p reactor.Preface) reactor.ConnConfig {
	return reactor.ConnConfig{Prefaces: []reactor.Preface{p}}
}

// opener is a layer with an OnOpen of its own, which logs what else it sees.
type opener struct {
	reactor.Handler
	open func(c *reactor.Conn, next reactor.Handler)
	log  *looptest.Log[string]
}

func withOpener(log *looptest.Log[string], open func(c *reactor.Conn, next reactor.Handler)) reactor.ConnConfig {
	return reactor.ConnConfig{Layers: []reactor.Layer{func(next reactor.Handler) reactor.Handler { return opener{next, open, log} }}}
}

func (o opener) OnOpen(c *reactor.Conn) { o.open(c, o.Handler) }

func (o opener) OnData(c *reactor.Conn, in []byte) int {
	o.log.Add(string(in))
	return o.Handler.OnData(c, in)
}

func (o opener) OnClose(c *reactor.Conn, err error) {
	o.log.Add("closed")
	o.Handler.OnClose(c, err)
}

// eachSide runs test with the means to make an accepted connection, and then a dialled one.
// Its peer is given to greet before it has to be open.
func eachSide(t *testing.T, test func(t *testing.T, g *reactor.Group, connect func(cfg reactor.ConnConfig, greet func(peer net.Conn) error) net.Conn)) {
	t.Run("accepted", func(t *testing.T) {
		eachGroup(t, func(t *testing.T, g *reactor.Group) {
			test(t, g, func(cfg reactor.ConnConfig, greet func(net.Conn) error) net.Conn {
				ln := listen(t, g, cfg)
				require.NoError(t, greet(dialNet(t, ln.Addr())))
				return accept(t, ln)
			})
		})
	})
	t.Run("dialled", func(t *testing.T) {
		eachGroup(t, func(t *testing.T, g *reactor.Group) {
			test(t, g, func(cfg reactor.ConnConfig, greet func(net.Conn) error) (c net.Conn) {
				ln := conntest.Listen(t, "tcp", loopback)
				dialled := start(func() (err error) {
					c, err = (&netconn.Dialer{Group: g, ConnConfig: cfg}).DialContext(t.Context(), "tcp", ln.Addr().String())
					return err
				})
				peer, err := ln.Accept()
				require.NoError(t, err)
				closeLater(t, peer)
				require.NoError(t, errors.Join(greet(peer), testkit.Receive(t, dialled)))
				closeLater(t, c)
				return c
			})
		})
	})
}

func sayAndClose(text string) func(net.Conn) error {
	return func(peer net.Conn) error { return errors.Join(errorOf(io.WriteString(peer, text)), peer.Close()) }
}

func requireRest(t *testing.T, c net.Conn, want string) {
	t.Helper()
	got, err := io.ReadAll(c)
	require.NoError(t, err)
	require.Equal(t, want, string(got))
}

// C31
func TestPrefaceSetsTheAddressesAndLeavesTheRestToRead(t *testing.T) {
	local, remote := netip.MustParseAddrPort("192.0.2.1:443"), netip.MustParseAddrPort("[2001:db8::2]:5000")
	eachSide(t, func(t *testing.T, _ *reactor.Group, connect func(reactor.ConnConfig, func(net.Conn) error) net.Conn) {
		c := connect(withPreface(func(c *reactor.Conn, in []byte) (int, bool) {
			if len(in) == 0 {
				return 0, false
			}
			c.SetAddrs(local, remote)
			return 1, true
		}), sayAndClose("!rest"))
		assert.Equal(t, local, c.LocalAddr().(*net.TCPAddr).AddrPort())
		assert.Equal(t, remote, c.RemoteAddr().(*net.TCPAddr).AddrPort())
		requireRest(t, c, "rest")
	})
}

// C30
func TestLayerSeesAConnFromOpenToClose(t *testing.T) {
	eachSide(t, func(t *testing.T, _ *reactor.Group, connect func(reactor.ConnConfig, func(net.Conn) error) net.Conn) {
		var log looptest.Log[string]
		c := connect(withOpener(&log, func(c *reactor.Conn, next reactor.Handler) { next.OnOpen(c) }), sayAndClose("hello"))
		requireRest(t, c, "hello")
		require.NoError(t, c.Close())
		assert.Equal(t, []string{"hello", "closed"}, log.Await(t, 2))
	})
}

// C30, C31
func TestAcceptGetsNoConnectionThatWentElsewhere(t *testing.T) {
	for _, adopted := range []bool{false, true} {
		eachGroup(t, func(t *testing.T, g *reactor.Group) {
			var opens atomic.Int32
			cfg := withOpener(new(looptest.Log[string]), func(c *reactor.Conn, next reactor.Handler) {
				if opens.Add(1) == 1 {
					_ = c.Close()
				} else {
					next.OnOpen(c)
				}
			})
			cfg.Prefaces = []reactor.Preface{func(c *reactor.Conn, in []byte) (int, bool) {
				if string(in) == "e" {
					c.SetHandler(conntest.Echo)
				}
				return 0, len(in) > 0
			}}
			var ln net.Listener = listen(t, g, cfg)
			if adopted {
				ln, _ = adoptShared(t, g, reactor.ListenConfig{ConnConfig: cfg})
			}
			var c net.Conn
			accepted := start(func() (err error) { c, err = ln.Accept(); return err })

			turnedAway := conntest.Dial(t, ln.Addr())
			turnedAway.Send("x")
			turnedAway.ExpectEOF()
			conntest.Dial(t, ln.Addr()).Echo("e")
			require.NoError(t, sayAndClose("wanted")(dialNet(t, ln.Addr())))
			require.NoError(t, testkit.Receive(t, accepted))
			closeLater(t, c)
			requireRest(t, c, "wanted")
		})
	}
}

// C30, C31
func TestDialThatLeavesNoConnFailsAndCloses(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		ln, log := conntest.Listen(t, "tcp", loopback), new(looptest.Log[string])
		for _, c := range []struct {
			cfg  reactor.ConnConfig
			want string
		}{
			{withOpener(log, func(c *reactor.Conn, _ reactor.Handler) { _ = c.Close() }), "Layer did not pass OnOpen on"},
			{withOpener(log, func(c *reactor.Conn, next reactor.Handler) { c.SetHandler(conntest.Echo); next.OnOpen(c) }), "called SetHandler"},
			{withPreface(func(c *reactor.Conn, _ []byte) (int, bool) { c.SetHandler(conntest.Echo); return 0, true }), "called SetHandler"},
		} {
			dialled := start(func() error {
				return errorOf((&netconn.Dialer{Group: g, ConnConfig: c.cfg}).DialContext(t.Context(), "tcp", ln.Addr().String()))
			})
			peer := conntest.Accept(t, ln)
			peer.ExpectEOF()
			peer.Hangup()
			require.ErrorContains(t, testkit.Receive(t, dialled), c.want)
		}
	})
}

// C31
func TestCloseWaitsForTheCloseNotifyOfTLSThatAPrefaceBegan(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		ln := listen(t, g, withPreface(func(c *reactor.Conn, _ []byte) (int, bool) {
			c.StartTLS(conntest.SelfSigned(), nil)
			return 0, true
		}))
		peer := tls.Client(dialNet(t, ln.Addr()), conntest.SelfSigned())
		require.NoError(t, errorOf(peer.Write([]byte("x"))))
		c := accept(t, ln)
		require.NoError(t, readByte(c))

		var reached atomic.Bool
		release := looptest.Block(t, g)
		time.AfterFunc(20*time.Millisecond, func() { reached.Store(true); release() })
		require.NoError(t, c.Close())
		require.True(t, reached.Load(), "Close returned before the loop came to it")
		requireRest(t, peer, "")
	})
}

// C36
func TestStatsCountWhatAcceptNeverSees(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		refuse := func(c *reactor.Conn, _ []byte) (int, bool) { _ = c.Close(); return 0, false }
		ln := listen(t, g, reactor.ConnConfig{Prefaces: []reactor.Preface{refuse}})
		require.NoError(t, dialNet(t, ln.Addr()).Close())
		want := reactor.ListenerStats{Accepted: 1, Closed: reactor.CloseCounts{Orderly: 1}}
		testkit.Eventually(t, "it is counted", func() bool { return ln.Stats() == want })
	})
}
