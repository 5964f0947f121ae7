package reactor_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// C19. A transparent proxy's listener is bound to one address, and is asked for others.
func TestLocalAddrIsReadFromTheSocketAfterControl(t *testing.T) {
	s, h := looptest.NewSim(t, reactor.Config{}), conntest.Record(t, conntest.Script{})
	fd, asked := s.Kernel.Listen(sim.Loopback)
	cfg := reactor.ListenConfig{ConnConfig: reactor.ConnConfig{Control: conntest.Setting()}}
	_, err := hook.Listen(s.Loop, hook.Socket{FD: fd, Handler: h, Config: cfg}, selector.Address{IP: netip.MustParseAddrPort("127.0.0.9:9")})
	require.NoError(t, err)
	_, err = s.Kernel.Dial(asked)
	require.NoError(t, err)
	s.Until(func() bool { return h.Waiting() > 0 })
	require.Equal(t, asked.IP.String(), h.Next().Conn.LocalAddr().String())
}
