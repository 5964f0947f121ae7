package reactor_test

import (
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// eachWildcard runs test with each kind of wildcard listener, and the loopback
// addresses that reach it.
func eachWildcard(t *testing.T, test func(*testing.T, *conntest.Rig, *conntest.Recorder, []net.Addr)) {
	for network, hosts := range map[string][]string{
		"tcp4": {"127.0.0.1", "127.0.0.2", "127.0.0.1"},
		"tcp6": {"::1"},
		"tcp":  {"127.0.0.1", "::1", "127.0.0.2"},
	} {
		t.Run(network, func(t *testing.T) {
			if network != "tcp6" {
				testkit.NeedsLoopbackRange(t)
			}
			if network != "tcp4" {
				requireIPv6(t)
			}
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				h := conntest.Record(t, conntest.Script{})
				ln, err := r.Listen(network, ":0", h, reactor.ListenConfig{})
				require.NoError(t, err)
				var addrs []net.Addr
				for _, host := range hosts {
					addrs = append(addrs, &net.TCPAddr{IP: net.ParseIP(host), Port: ln.Addr().(*net.TCPAddr).Port})
				}
				test(t, r, h, addrs)
			})
		})
	}
}

func requireAddresses(t *testing.T, c *reactor.Conn, peer net.Conn) {
	t.Helper()
	require.Equal(t, peer.RemoteAddr().String(), c.LocalAddr().String())
	require.Equal(t, peer.LocalAddr().String(), c.RemoteAddr().String())
}

// C19
func TestLocalAddrIsTheOneThatThePeerDialled(t *testing.T) {
	eachWildcard(t, func(t *testing.T, _ *conntest.Rig, h *conntest.Recorder, addrs []net.Addr) {
		conns := map[*reactor.Conn]net.Conn{}
		for _, addr := range addrs {
			peer := conntest.Dial(t, addr)
			conns[h.Next().Conn] = peer
		}
		for c, peer := range conns { // A later connection must not change what an earlier one shares.
			requireAddresses(t, c, peer)
		}
	})
}

// C5, C19
func TestAddressesAreKnownAfterAResetInTheBacklog(t *testing.T) {
	eachWildcard(t, func(t *testing.T, r *conntest.Rig, h *conntest.Recorder, addrs []net.Addr) {
		for _, addr := range addrs {
			release := looptest.Block(t, r)
			peer := conntest.Dial(t, addr)
			peer.Reset()
			release()
			end := h.Next()
			require.ErrorIs(t, end.Err(), syscall.ECONNRESET)
			requireAddresses(t, end.Conn, peer)
		}
	})
}

// Programs use the value as a map key, as they can with package net.
func TestLocalAddrIsTheSameValueOnEveryCall(t *testing.T) {
	eachRole(t, func(t *testing.T, _ *conntest.Rig, pair pairFunc) {
		end, _ := pair(conntest.Script{}, reactor.ConnConfig{})
		require.Same(t, end.Conn.LocalAddr(), end.Conn.LocalAddr())
	})
}
