package main

import (
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/tasks"
)

func dialled(t *testing.T) (sim *reactortest.Sim, cl *client, server *reactortest.Peer) {
	sim = reactortest.New(t, reactor.Config{})
	cl = newClient(sim.Loop())
	return sim, cl, sim.Dial(cl.handler(), reactor.ConnConfig{})
}

func outcome(sim *reactortest.Sim, call *tasks.Future[string]) error {
	sim.Settle()
	_, err := call.Result()
	return err
}

func TestEachCallHasItsOwnTimeoutAndItsOwnReply(t *testing.T) {
	sim, cl, server := dialled(t)
	patient, hasty, refused := cl.call("a", "1", time.Hour), cl.call("b", "2", time.Second), cl.call("c", "3", time.Hour)
	server.Expect(wire(1, "a", "1") + wire(2, "b", "2") + wire(3, "c", "3"))

	sim.Advance(time.Second - 1)
	assert.ErrorIs(t, outcome(sim, hasty), tasks.ErrPending)
	sim.Advance(1)
	assert.ErrorIs(t, outcome(sim, hasty), os.ErrDeadlineExceeded)

	server.Send(wire(3, failed, "no"), wire(2, succeeded, "late"), wire(1, succeeded, "yes"))
	assert.EqualError(t, outcome(sim, refused), "the server says: no")
	result, err := patient.Result()
	assert.NoError(t, err)
	assert.Equal(t, "yes", result)
	assert.Empty(t, cl.pending)
}

// C12, C16
func TestCallsFailWithTheirConnection(t *testing.T) {
	sim, cl, server := dialled(t)
	waiting := cl.call("a", "", time.Hour)
	server.Expect(wire(1, "a", ""))
	server.Reset()
	assert.ErrorIs(t, outcome(sim, waiting), syscall.ECONNRESET)
	assert.ErrorIs(t, outcome(sim, cl.call("a", "", time.Hour)), net.ErrClosed)
}

func TestCallThatCannotBeSentFailsAlone(t *testing.T) {
	sim, cl, server := dialled(t)
	assert.ErrorIs(t, outcome(sim, cl.call("a", strings.Repeat("x", maxFrame), time.Hour)), codec.ErrTooLarge)
	assert.ErrorIs(t, outcome(sim, cl.call(strings.Repeat("x", 256), "", time.Hour)), errMalformed)
	assert.Empty(t, server.Received())
	assert.False(t, server.Closed())
}

// C8
func TestServerThatFallsBehindGetsNoMoreCalls(t *testing.T) {
	sim, cl, server := dialled(t)
	for range maxPending {
		cl.call("a", "", time.Second)
	}
	assert.ErrorIs(t, outcome(sim, cl.call("a", "", time.Second)), errBusy)
	sim.Advance(time.Second)

	server.Stall()
	assert.ErrorIs(t, outcome(sim, cl.call("a", strings.Repeat("x", maxFrame/2), time.Second)), tasks.ErrPending)
	assert.ErrorIs(t, outcome(sim, cl.call("a", "", time.Second)), errBusy)
	server.Resume()
	assert.ErrorIs(t, outcome(sim, cl.call("a", "", time.Second)), tasks.ErrPending)
}
