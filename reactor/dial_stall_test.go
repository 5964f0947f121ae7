package reactor_test

import (
	"context"
	"net/netip"
	"os"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// answerBehindTheLoopsBack has the server answer, and d pass, while the loop is in a
// timer. The timers that fall due meanwhile run before it has heard of the answer.
func answerBehindTheLoopsBack(s *looptest.Sim, server *sim.Server, after, d time.Duration) {
	s.AfterFunc(after, func() {
		server.Resume()
		s.Kernel.Advance(d)
		s.Kernel.SetFaults(sim.Faults{Late: 1})
		s.AfterFunc(0, func() { s.Kernel.SetFaults(sim.Faults{}) })
	})
}

// C22
func TestDialTimeoutSparesAConnectionThatTheKernelHasMade(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct{ after, stall time.Duration }{{ms, 1300 * ms}, {990 * ms, 20 * ms}, {990 * ms, time.Minute}} {
		s := looptest.NewSim(t, reactor.Config{})
		server := s.Kernel.Serve(sim.Loopback)
		server.Stall()
		dialled := s.Dial(t.Context(), "tcp", server.Address().IP.String(), conntest.Echo, reactor.ConnConfig{DialTimeout: time.Second})
		answerBehindTheLoopsBack(s, server, c.after, c.stall)
		s.Until(dialled.IsDone)
		require.NoError(t, looptest.Err(dialled), c)
		s.Terminate()
	}
}

// C22
func TestDialKeepsTheAddressThatAnsweredDuringAStall(t *testing.T) {
	testkit.CheckLeaks(t)
	mockResolver(t, func() [][4]byte { return [][4]byte{{127, 0, 0, 1}, {127, 0, 0, 2}} })
	s := looptest.NewSim(t, reactor.Config{})
	first := s.Kernel.Serve(selector.Address{IP: netip.MustParseAddrPort("127.0.0.1:7")})
	first.Stall()
	dialled := s.Dial(t.Context(), "tcp", "two.test.:7", conntest.Echo, reactor.ConnConfig{})
	hold := s.AfterFunc(0, looptest.Nothing) // Keeps the clock still during the lookup.
	testkit.Eventually(t, "it connects", func() bool {
		hold.Reset(0)
		s.Turn()
		return s.Kernel.Descriptors() > 0
	})
	answerBehindTheLoopsBack(s, first, time.Second, 20*time.Second)
	s.Until(dialled.IsDone)
	require.NoError(t, looptest.Err(dialled))
}

// C22
func TestDialTimeoutLeavesOutTheLoopsStallsAndStillComes(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	server := s.Kernel.Serve(sim.Loopback)
	server.Stall()
	s.Queue(1, time.Minute)
	dialled := s.Dial(t.Context(), "tcp", server.Address().IP.String(), uncalled(t), reactor.ConnConfig{DialTimeout: 10 * time.Second})
	s.AfterFunc(time.Minute+time.Second, func() { s.Kernel.Advance(time.Minute) })
	s.Until(dialled.IsDone)
	require.ErrorIs(t, looptest.Err(dialled), os.ErrDeadlineExceeded)
	require.Equal(t, 130*time.Second, s.Elapsed().Round(time.Second))
}

// C22
func TestOpenConnectionDoesNotKeepTheContextOfItsDial(t *testing.T) {
	type key struct{}
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		request := new([1024]byte)
		// With this deadline DialPacket sets no timer of its own. The runtime can keep a stopped
		// timer, and so its context, until the timers ahead of it are due.
		limited, cancel := context.WithTimeout(t.Context(), testkit.WaitLimit-time.Second)
		defer cancel()
		kept, ctx := weak.Make(request), context.WithValue(limited, key{}, request)
		server := conntest.Listen(t, "tcp", "127.0.0.1:0")
		stream := r.Next().Dial(ctx, "tcp", server.Addr().String(), conntest.Echo, reactor.ConnConfig{})
		packets := r.Next().DialPacket(ctx, "udp", server.Addr().String(), reactor.BasePacketHandler{}, reactor.PacketConfig{})
		looptest.Value(t, stream)
		looptest.Value(t, packets)

		testkit.Eventually(t, "the context is freed", func() bool {
			runtime.GC()
			return kept.Value() == nil
		})
		conntest.Accept(t, server).Echo("still open")
		runtime.KeepAlive(stream)
		runtime.KeepAlive(packets)
	})
}
