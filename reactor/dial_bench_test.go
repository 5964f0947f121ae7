package reactor_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// BenchmarkDialOneAddress is for its allocations, which include the simulator's.
func BenchmarkDialOneAddress(b *testing.B) {
	s := looptest.NewSim(b, reactor.Config{})
	server := s.Kernel.Serve(sim.Loopback)
	addr := server.Address().IP.String()
	b.ReportAllocs()
	for b.Loop() {
		dialled := s.Dial(b.Context(), "tcp", addr, conntest.Echo, reactor.ConnConfig{})
		s.Until(dialled.IsDone)
		require.NoError(b, looptest.Err(dialled))
		server.Accept().Close()
		s.Until(func() bool { return s.Kernel.Descriptors() == 0 })
	}
}
