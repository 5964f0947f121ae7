package reactor_test

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/selector/sim"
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
