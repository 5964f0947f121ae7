package main

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

func TestTallyAddsUpAndDropsAnIdleClient(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(server{}, reactor.ConnConfig{})

	peer.Send("4", "0\n2\r\n") // Two packets, cut inside a number.
	peer.Expect("40\n42\n")
	peer.Trickle("many\n") // A byte at a time.
	peer.Expect("not a number\n")

	sim.Advance(time.Minute) // Takes no real time.
	if err := peer.Err(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("closed with %v, want a timeout", err)
	}
}
