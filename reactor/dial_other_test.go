//go:build !linux

package reactor_test

import (
	"net"
	"net/netip"
	"testing"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
)

// bindPort finds a port that refuses connects, until somebody else takes it.
func bindPort(t *testing.T, at netip.AddrPort, backlog bool) (addr *net.TCPAddr, answer func() net.Listener, err error) {
	if backlog {
		testkit.NeedsLinux(t, "a full backlog that makes connects hang")
	}
	ln, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at))
	if err != nil {
		return nil, nil, err
	}
	return ln.Addr().(*net.TCPAddr), func() net.Listener { return conntest.Listen(t, "tcp", ln.Addr().String()) }, ln.Close()
}
