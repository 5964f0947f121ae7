package stream

import (
	"net"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func openConn() *Conn {
	site := &Site{Shared: &Shared{CheckInvariants: true}, Settings: Settings{MaxOffloads: 1}}
	return &Conn{site: site, state: state{phase: phaseOpen, opened: true}}
}

func TestInvariantsCatchStatesThatCannotBe(t *testing.T) {
	require.NotPanics(t, openConn().checkInvariants)
	for name, spoil := range map[string]func(*Conn){
		"closed behind the registry": func(c *Conn) { c.phase, c.output = phaseClosed, outputEnding },
		"closing and writable":       func(c *Conn) { c.phase = phaseClosing },
		"open without OnOpen":        func(c *Conn) { c.opened = false },
		"handshake in clear":         func(c *Conn) { c.pauses = pausedByHandshake },
		"paused by no output":        func(c *Conn) { c.pauses = pausedByOutput },
		"paused by no jobs":          func(c *Conn) { c.pauses = pausedByJobs },
		"waits for no send":          func(c *Conn) { c.input = inputEndPending },
		"cut without a failure":      func(c *Conn) { c.inputCut = true },
		"failed without a cause":     func(c *Conn) { c.output = outputFailed },
		"output that is nowhere":     func(c *Conn) { c.written = 1 },
	} {
		c := openConn()
		spoil(c)
		assert.Panics(t, c.checkInvariants, name)
	}
}

func TestPhaseFollowsTheDiagram(t *testing.T) {
	c := openConn()
	c.advancePhase(phaseFinishing)
	c.advancePhase(phaseDraining)
	require.Equal(t, phaseFinishing, c.phase)
	require.Panics(t, func() { c.advancePhase(phaseReleased) })

	require.NoError(t, c.Close())
	require.Equal(t, outputEnding, c.output)
	require.ErrorIs(t, c.Write(nil), net.ErrClosed)
}

// Each is at the top of a size class of Go's allocator. See BenchmarkIdleConnection.
func TestPartsOfAConnectionStaySmall(t *testing.T) {
	assert.LessOrEqual(t, unsafe.Sizeof(watchdog{}), uintptr(80))
	assert.LessOrEqual(t, unsafe.Sizeof(Mailbox{}), uintptr(32))
}
