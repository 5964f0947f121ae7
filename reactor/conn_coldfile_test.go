package reactor_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// sendOnStalledDisk opens a connection that writes "<", n bytes of f and ">", and closes.
func sendOnStalledDisk(t *testing.T, s *looptest.Sim, f *os.File, n int64, cfg reactor.ConnConfig) (*conntest.End, *sim.Peer) {
	s.Kernel.StallPreloads()
	h := conntest.Record(t, conntest.Script{Open: func(c *reactor.Conn) {
		_, _ = c.Write([]byte("<"))
		c.SendFile(f, 0, n)
		_, _ = c.Write([]byte(">"))
		_ = c.Close()
	}})
	peer := attachToSim(t, s, h, cfg)
	stepAWhile(s)
	return h.Next(), peer
}

func stepAWhile(s *looptest.Sim) {
	for range 8 {
		s.Step()
	}
}

// readAvailable runs the loop and reads, for as long as that yields anything.
func readAvailable(s *looptest.Sim, peer *sim.Peer) (got string) {
	for buf := make([]byte, 64<<10); ; {
		stepAWhile(s)
		n, _ := peer.Read(buf)
		if n == 0 {
			return got
		}
		got += string(buf[:n])
	}
}

// C7, C17
func TestStalledDiskHoldsUpOnlyItsConnectionAndTimesNothingOut(t *testing.T) {
	for _, size := range []int{100, largeRegion} {
		s, content := looptest.NewSim(t, reactor.Config{}), conntest.Noise(0, size)
		timeouts := reactor.Timeouts{Idle: time.Second, WriteStall: time.Second}
		_, peer := sendOnStalledDisk(t, s, fileOf(t, content), int64(size), reactor.ConnConfig{Timeouts: timeouts})
		require.Equal(t, "<", readAvailable(s, peer))

		other := attachToSim(t, s, conntest.Echo, reactor.ConnConfig{})
		_, _ = other.Write([]byte("echo"))
		assert.Equal(t, "echo", readAvailable(s, other))
		s.Until(s.Loop.Schedule(time.Minute, looptest.Nothing).IsDone)

		require.Equal(t, 1, s.Kernel.ResumePreloads())
		assert.True(t, string(content)+">" == readAvailable(s, peer))
		s.Terminate()
	}
}

// C7
func TestConnectionsTakeTurnsAtTheDiskAndMayEndMeanwhile(t *testing.T) {
	testkit.CheckLeaks(t)
	s, f := looptest.NewSim(t, reactor.Config{}), fileOf(t, []byte("cold"))
	var ends [20]*conntest.End
	var peers [20]*sim.Peer
	for i := range peers {
		ends[i], peers[i] = sendOnStalledDisk(t, s, f, 4, reactor.ConnConfig{})
	}
	require.NoError(t, f.Close())
	for _, i := range []int{0, 19} { // One is being read for, and one is in line.
		ends[i].Conn.Abort(errTestCause)
		stepAWhile(s)
		require.ErrorIs(t, ends[i].Err(), errTestCause)
	}
	assert.Equal(t, 16, s.Kernel.ResumePreloads())
	for _, peer := range peers[1:19] {
		assert.Equal(t, "<cold>", readAvailable(s, peer))
	}
	testkit.Eventually(t, "the file is closed", func() bool { return descriptorsOf(t, f) == 0 })
}

// C7, C18
func TestLoopEndsWithoutWaitingForTheDisk(t *testing.T) {
	testkit.NeedsLinux(t, "listing descriptors")
	testkit.CheckLeaks(t)
	s, f := looptest.NewSim(t, reactor.Config{}), fileOf(t, []byte("cold"))
	end, _ := sendOnStalledDisk(t, s, f, 4, reactor.ConnConfig{})
	require.NoError(t, f.Close())
	s.Terminate()
	require.Error(t, end.Err())
	assert.Equal(t, 1, descriptorsOf(t, f), "the read still needs it")
	s.Kernel.ResumePreloads()
	testkit.Eventually(t, "the file is closed", func() bool { return descriptorsOf(t, f) == 0 })
}
