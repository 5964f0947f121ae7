package portable_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/platform/portable"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/conformance"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, func(t *testing.T) conformance.Machine {
		testkit.SkipIfNotForPortable(t)
		return machine{portable.New(), conformance.Process{T: t}}
	})
}

type machine struct {
	*portable.System
	conformance.Process
}

func (m machine) NewSelector() (selector.Selector, error) { return m.System.NewSelector(), nil }

func (m machine) Listener(kind selector.Kind) (int, selector.Address) {
	network, address := "tcp", "127.0.0.1:0"
	if kind == selector.Unix {
		network, address = "unix", conntest.SocketPath(m.T)
	}
	fds, bound, err := m.ListenStream(network, address, selector.ListenOptions{Sockets: 1})
	require.NoError(m.T, err)
	if tcp, ok := bound.(*net.TCPAddr); ok {
		return fds[0], selector.Address{IP: selector.Unmap(tcp.AddrPort())}
	}
	return fds[0], selector.Address{Path: address}
}

func (machine) Read(fd int, p []byte) (int, error) { return portable.Read(fd, p) }

func (m machine) CheckFlags(fd int) { m.Process.CheckFlags(int(m.Native(fd))) }
