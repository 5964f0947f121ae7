//go:build linux && (amd64 || arm64)

package ring

import (
	"net"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/testkit"
)

func TestCrowdOfLargeMessagesWaitsItsTurnWithoutShortages(t *testing.T) {
	const sockets, size, rounds = 32, 16 << 10, 20
	if err := Probe(); err != nil {
		testkit.Unavailable(t, err)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	sys, err := system.New()
	require.NoError(t, err)
	defer func() { assert.NoError(t, sys.Release()) }()
	s, err := open(Options{}, sys.WakeFD())
	require.NoError(t, err)
	defer func() { assert.NoError(t, s.Close()) }()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer ln.Close()

	var peers [sockets]net.Conn
	send := func(slot selector.Slot) {
		_, err := peers[slot].Write(make([]byte, size))
		require.NoError(t, err)
	}
	for slot := range selector.Slot(sockets) {
		peers[slot], err = net.Dial("tcp", ln.Addr().String())
		require.NoError(t, err)
		defer peers[slot].Close()
		near, err := ln.Accept()
		require.NoError(t, err)
		defer near.Close()
		fd, err := sys.AdoptConn(near)
		require.NoError(t, err)
		defer func() { assert.NoError(t, sys.Close(fd)) }()
		require.NoError(t, s.Attach(slot, fd, selector.TCP))
		s.Receive(slot)
		send(slot)
	}

	var received [sockets]int
	shortagesInRounds := func() uint64 {
		before := s.Counters().Shortages
		for messages := 0; messages < rounds*sockets; {
			_, _ = s.Select(testkit.WaitLimit) // A signal may cut it short.
			for c := s.Next(); c != nil; c = s.Next() {
				require.True(t, c.More)
				received[c.Slot] += len(c.Data)
				if received[c.Slot]%size == 0 {
					messages++
					send(c.Slot)
				}
			}
		}
		return s.Counters().Shortages - before
	}
	shortagesInRounds() // The sockets move to the bulk buffers.
	assert.Less(t, shortagesInRounds(), uint64(rounds*sockets/10))
}
