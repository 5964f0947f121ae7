package reactor_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// Systems differ in how they tell of a connection that died while it was being accepted.
func TestAcceptThatFailsForOneConnectionLeavesTheListenerOpen(t *testing.T) {
	for _, errno := range []syscall.Errno{syscall.ECONNABORTED, syscall.ECONNRESET, syscall.ENOTCONN} {
		s, h := looptest.NewSim(t, reactor.Config{}), conntest.Record(t, conntest.Script{})
		fd, addr := s.Kernel.Listen(sim.Loopback)
		_, err := hook.Listen(s.Loop, hook.Socket{FD: fd, Handler: h, Config: reactor.ListenConfig{}}, addr)
		require.NoError(t, err)
		s.Kernel.FailAccept(1, errno)
		_, err = s.Kernel.Dial(addr)
		require.NoError(t, err)
		s.Until(func() bool { return h.Waiting() > 0 })
	}
}
