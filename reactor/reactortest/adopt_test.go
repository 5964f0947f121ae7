package reactortest_test

import (
	"bufio"
	"io"
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/reactor"
)

func TestPipeIsAdoptedAndDetached(t *testing.T) {
	sim := newSim(t)
	nc, peer := sim.Pipe()
	_, err := nc.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	peer.Send("login\nfirst\nsec")
	reader := bufio.NewReader(nc)
	line, err := reader.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "login\n", line)
	buffered, _ := reader.Peek(reader.Buffered())
	_, err = sim.Loop().Adopt(nc, shout, reactor.AdoptConfig{Buffered: buffered})
	require.NoError(t, err)
	peer.Expect("FIRST\n")
	assert.False(t, peer.Closed())

	detached := peer.Conn().Detach()
	require.ErrorIs(t, peer.Err(), reactor.ErrDetached)
	assert.False(t, peer.EOF())
	nc, err = detached.Result()
	require.NoError(t, err)
	peer.Send("ond")
	peer.CloseWrite()
	_, err = io.Copy(nc, nc)
	require.NoError(t, err)
	peer.Expect("second") // The Sim closes nc.
}

func TestSimRefusesARealConnection(t *testing.T) {
	nc, other := net.Pipe()
	defer other.Close()
	_, err := newSim(t).Loop().Adopt(nc, shout, reactor.AdoptConfig{})
	require.ErrorContains(t, err, "not a connection of this simulation")
}
