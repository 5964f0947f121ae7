package reactor_test

import (
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// C19, C21
func TestAdoptedListenerTunesItsBacklogAndKeepsItsOwnersKeepAlive(t *testing.T) {
	own := conntest.Setting(
		conntest.Option{Level: unix.SOL_SOCKET, Name: unix.SO_KEEPALIVE, Value: 1},
		conntest.Option{Level: unix.IPPROTO_TCP, Name: unix.TCP_KEEPIDLE, Value: 60},
		conntest.Option{Level: unix.IPPROTO_TCP, Name: unix.TCP_KEEPINTVL, Value: 5},
	)
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		for want, config := range map[conntest.Tuning]*net.ListenConfig{
			conntest.DefaultTuning:                            {},
			{NoDelay: 1, KeepAlive: 1, Idle: 60, Interval: 5}: {Control: own},
		} {
			config.SetMultipathTCP(false)
			from, err := config.Listen(t.Context(), "tcp", "127.0.0.1:0")
			require.NoError(t, err)
			conntest.Dial(t, from.Addr())
			h := conntest.Record(t, conntest.Script{})
			ln, err := r.Group.Serve(from, h, reactor.ListenConfig{})
			require.NoError(t, err)
			require.Equal(t, want, conntest.TuningOf(t, h.Next().Conn), "in the backlog")
			conntest.Dial(t, ln.Addr())
			require.Equal(t, want, conntest.TuningOf(t, h.Next().Conn), "later")
		}
	})
}

// C22
func TestDialWithFastOpenSendsItsFirstWrite(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		_, peer := r.DialledPair(conntest.Script{
			Open: func(c *reactor.Conn) { c.Write([]byte("with the SYN")) },
			Data: conntest.Echo,
		}, reactor.ConnConfig{DialTimeout: testkit.WaitLimit / 6, Control: conntest.Setting(
			conntest.Option{Level: unix.IPPROTO_TCP, Name: unix.TCP_FASTOPEN_CONNECT, Value: 1},
			conntest.Option{Level: unix.IPPROTO_TCP, Name: unix.TCP_FASTOPEN_NO_COOKIE, Value: 1},
		)})
		peer.Expect("with the SYN")
		peer.Echo("and after it")
	})
}

// C22
func TestControlCannotMakeAConnectWait(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		hanging, answer := boundPort(t, true)
		called := make(chan struct{})
		dialled := r.Next().Dial(t.Context(), "tcp", hanging.String(), uncalled(t), reactor.ConnConfig{
			Control: func(_, _ string, c syscall.RawConn) error {
				defer close(called)
				return c.Control(func(fd uintptr) { assert.NoError(t, syscall.SetNonblock(int(fd), false)) })
			},
		})
		defer answer() // Frees a loop that is stuck.
		testkit.Receive(t, called)
		looptest.Run(t, r, func() { dialled.Cancel() })
	})
}

// C19, C22, C24
func TestRawConnFromControlLastsAsLongAsItsSocket(t *testing.T) {
	type control = func(string, string, syscall.RawConn) error
	for name, open := range map[string]func(*testing.T, *conntest.Rig, control) (local net.Addr, end func()){
		"Dial": func(t *testing.T, r *conntest.Rig, keep control) (net.Addr, func()) {
			end, peer := r.DialledPair(conntest.Script{}, reactor.ConnConfig{Control: keep})
			return end.Conn.LocalAddr(), func() { peer.Hangup(); require.NoError(t, end.Err()) }
		},
		"Listen": func(t *testing.T, r *conntest.Rig, keep control) (net.Addr, func()) {
			ln := r.Serve(conntest.Echo, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{Control: keep}})
			return ln.Addr(), func() { require.NoError(t, ln.Close()) }
		},
		"ListenPacket": func(t *testing.T, r *conntest.Rig, keep control) (net.Addr, func()) {
			ln, err := r.ListenPacket("udp", "127.0.0.1:0", reactor.BasePacketHandler{}, reactor.PacketConfig{Control: keep})
			require.NoError(t, err)
			return ln.Addr(), func() { require.NoError(t, ln.Close()) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				var kept syscall.RawConn
				local, end := open(t, r, func(_, _ string, c syscall.RawConn) error { kept = c; return nil })
				port := int(netip.MustParseAddrPort(local.String()).Port())
				require.NoError(t, kept.Control(func(fd uintptr) {
					end() // The loop does not wait for this call, nor does it take the socket away.
					bound, err := syscall.Getsockname(int(fd))
					require.NoError(t, err)
					require.Equal(t, port, bound.(*syscall.SockaddrInet4).Port)
				}))

				for range 8 { // One of them takes the number.
					f, err := os.Open(os.DevNull)
					require.NoError(t, err)
					t.Cleanup(func() { _ = f.Close() })
				}
				require.ErrorIs(t, kept.Control(func(uintptr) { t.Error("it lent another file") }), net.ErrClosed)
			})
		})
	}
}
