package portable

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/testkit"
)

// silentSocket returns a socket in slot 0 of a new selector. Nothing ever arrives on it.
func silentSocket(t *testing.T) (*netSelector, *attachment) {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	sys, fd := New(), register(open(conn))
	t.Cleanup(func() { require.NoError(t, sys.Close(fd)) })
	s := sys.NewSelector().(*netSelector)
	require.NoError(t, s.Attach(0, fd, selector.TCP))
	return s, s.attachments[0]
}

func runTurn(t *testing.T, s *netSelector) {
	_, err := s.Select(0)
	require.NoError(t, err)
	require.Nil(t, s.Next())
}

func TestChecksForFailureStopWhileReceiving(t *testing.T) {
	s, a := silentSocket(t)
	checks := func() bool { return selector.Events(a.awaited.Load())&selector.Failed != 0 }
	s.Poll(0, selector.Failed)
	runTurn(t, s)
	require.True(t, checks())

	s.Receive(0)
	testkit.Eventually(t, "the checks stop", func() bool { return !checks() })
	runTurn(t, s)
	require.False(t, checks())
}

func TestAnotherCallsDeadlineStartsNoChecks(t *testing.T) {
	_, a := silentSocket(t)
	a.await(selector.Readable)
	require.NoError(t, a.net.SetDeadline(time.Unix(1, 0)))
	testkit.Eventually(t, "the socket is due for another try", a.scheduled.Load)
}

func TestSpinEndsWhileTheClockStandsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, a := silentSocket(t)
		a.waiting = selector.Receive
		s.keepWarm(a)
		require.False(t, s.spin(selector.Forever))
		require.Empty(t, s.warm)
	})
}
