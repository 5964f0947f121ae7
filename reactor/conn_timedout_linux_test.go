package reactor_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
)

// C28
func TestConnectionThatTimesOutKeepsItsInput(t *testing.T) {
	conntest.Each(t, reactor.Config{}, keepsInputAfterATimeout)
}

func keepsInputAfterATimeout(t *testing.T, r *conntest.Rig) {
	impatient := conntest.Option{Level: unix.IPPROTO_TCP, Name: unix.TCP_USER_TIMEOUT, Value: 1}
	end, peer := r.Pair(conntest.Script{}, smallSockets)
	end.Do(func(c *reactor.Conn) { c.SetWhenUnwritable(reactor.PauseReading) })
	end.Write(conntest.Noise(0, 1<<20)) // The peer takes too little of it, so reading stops.
	end.Do(func(*reactor.Conn) {})
	peer.Send("last words")
	peer.AwaitAcknowledged()
	end.Do(func(c *reactor.Conn) { assert.NoError(t, c.Control(impatient.Set)) })
	require.ErrorIs(t, end.Err(), syscall.ETIMEDOUT)
	require.Equal(t, "last words", string(end.Input()))
}
