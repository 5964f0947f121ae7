package reactor_test

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

func TestLoopYieldsAlthoughItsSelectsAreSlow(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	s := looptest.NewSim(t, reactor.Config{})
	e := addPollEndpoint(t, s, looptest.Nothing)
	s.Kernel.SetCosts(sim.Costs{Select: time.Millisecond})

	e.fire()
	s.Turn() // The first turn yields in any case.

	var ran atomic.Bool
	go ran.Store(true)
	for range 10 {
		e.fire()
		s.Turn()
	}
	require.True(t, ran.Load())
}

// With one P, nothing but a yield runs another goroutine before the loop blocks.
func TestGoroutinesThatAHandlerWakesRunBeforeTheLoopBlocks(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, woken := range []int32{1, 150} { // The runtime resumes the loop after 61 at most.
		s := looptest.NewSim(t, reactor.Config{})
		var left atomic.Int32
		e := addPollEndpoint(t, s, func() {
			left.Add(woken)
			for range woken {
				go left.Add(-1)
			}
		})
		blocks := 0
		s.Kernel.OnBlock(func(time.Duration) {
			blocks++
			assert.Zero(t, left.Load())
		})
		for range 200 {
			e.fire()
			s.Turns(2)
		}
		require.GreaterOrEqual(t, blocks, 200)
	}
}

func TestRepliesLeaveBeforeTheLoopYields(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	peer := attachToSim(t, s, conntest.Echo, reactor.ConnConfig{})
	s.Turns(2)
	_, err := peer.Write([]byte("ping"))
	require.NoError(t, err)
	s.Turn()
	s.Kernel.Timeouts()
	s.Turns(2)
	require.Equal(t, []time.Duration{0, selector.Forever}, s.Kernel.Timeouts())
}
