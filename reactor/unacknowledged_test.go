package reactor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

func TestUnacknowledgedCountsWhatTheKernelHolds(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(reactor.BaseHandler{}, reactor.ConnConfig{})
	c := peer.Conn()
	peer.Stall()
	c.Write(make([]byte, 100<<10))
	sim.Settle()
	assert.Less(t, c.Queued(), 100<<10)
	assert.Equal(t, 100<<10, c.Unacknowledged())

	peer.Resume()
	assert.Zero(t, c.Unacknowledged())
	peer.Reset()
	assert.Zero(t, c.Unacknowledged())
}
