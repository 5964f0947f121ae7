package netconn_test

import (
	"context"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

// C20
func TestAcceptQueueIsBoundedAndLosesNobody(t *testing.T) {
	const backlog, peers = 128, 200
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		ln := listen(t, g, reactor.ConnConfig{})
		for range backlog {
			dialNet(t, ln.Addr())
		}
		testkit.Eventually(t, "the queue is full", func() bool { return g.Stats().Connections == backlog })
		for range peers - backlog {
			dialNet(t, ln.Addr())
		}
		testkit.Receive(t, g.Schedule(10*time.Millisecond, func() {}).Done()) // The loop has had its chance.
		assert.Equal(t, backlog, g.Stats().Connections)
		for range peers {
			accept(t, ln)
		}
	})
}

// C21
func TestListenerCloseResetsOnlyWhatWasNotAccepted(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		ln := listen(t, g, reactor.ConnConfig{})
		served := dialNet(t, ln.Addr())
		c := accept(t, ln)
		unserved := dialNet(t, ln.Addr())
		testkit.Eventually(t, "both are on the loop", func() bool { return g.Stats().Connections == 2 })

		require.NoError(t, ln.Close())
		assertOpError(t, errorOf(ln.Accept()), "accept", net.ErrClosed)
		assertOpError(t, ln.Close(), "close", net.ErrClosed)
		assert.ErrorIs(t, readByte(unserved), syscall.ECONNRESET)
		require.NoError(t, errorOf(served.Write([]byte("x"))))
		assert.NoError(t, readByte(c))

		_, err := (&netconn.Dialer{Group: g}).DialContext(t.Context(), "tcp", ln.Addr().String())
		assertOpError(t, err, "dial", syscall.ECONNREFUSED)
		assert.ErrorContains(t, err, "dial tcp "+ln.Addr().String())
	})
}

// C21
func TestAdoptedListenerKeepsItsBacklog(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		from, err := net.Listen("tcp", loopback)
		require.NoError(t, err)
		require.NoError(t, errorOf(dialNet(t, from.Addr()).Write([]byte("x"))))
		ln, err := netconn.Adopt(g, from, reactor.ListenConfig{})
		require.NoError(t, err)
		closeLater(t, ln)
		assert.NoError(t, readByte(accept(t, ln)))
	})
}

// C22
func TestDialThatRacesItsContextLeavesNothingOpen(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		ln, err := g.Listen("tcp", loopback, reactor.BaseHandler{}, reactor.ListenConfig{})
		require.NoError(t, err)
		d := netconn.Dialer{Group: g}
		for limit := time.Duration(0); limit < 200*time.Microsecond; limit += time.Microsecond {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			if c, err := d.DialContext(ctx, "tcp", ln.Addr().String()); err == nil {
				require.NoError(t, c.Close())
			} else {
				assertOpError(t, err, "dial", context.DeadlineExceeded)
				assert.True(t, os.IsTimeout(err), err)
			}
			cancel()
		}
		require.NoError(t, ln.Close())
		testkit.Receive(t, ln.Drained().Done())
	})
}

func TestBadSettingsAreNamed(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		for want, d := range map[string]netconn.Dialer{
			"Group is nil":   {},
			"WhenUnwritable": {Group: g, ConnConfig: reactor.ConnConfig{WhenUnwritable: reactor.PauseReading}},
			"MaxOutput":      {Group: g, ConnConfig: reactor.ConnConfig{MaxOutput: -1}},
		} {
			for op, err := range map[string]error{
				"listen": errorOf(netconn.Listen(d.Group, "tcp", loopback, reactor.ListenConfig{ConnConfig: d.ConnConfig})),
				"dial":   errorOf(d.DialContext(t.Context(), "tcp", loopback)),
			} {
				assertOpError(t, err, op, reactor.ErrConfig)
				assert.ErrorContains(t, err, want)
			}
		}
		assertOpError(t, errorOf(netconn.Adopt(g, nil, reactor.ListenConfig{})), "listen", reactor.ErrConfig)
		assertOpError(t, errorOf(netconn.Listen(g, "udp", loopback, reactor.ListenConfig{})), "listen", net.UnknownNetworkError("udp"))
	})
}
