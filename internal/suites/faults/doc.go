// Package faults is a seeded simulation of the real loop and connection code.
// It is all tests.
//
// A seed decides one schedule: the settings, the kernel's faults, and what peers,
// handlers and other callers do at each step. A model of each connection checks
// every callback as it comes. At pauses in the faults it checks that nothing is
// stuck, and at the end that every byte, task, buffer and descriptor is accounted
// for.
//
// A seed that is a multiple of 3 adds UDP sockets, with a model of their own.
//
// A seed that is a multiple of 5 sets a buffer budget.
//
// A seed that is a multiple of 16 adds goroutines, for TLS, Offload and blocked senders.
// The loop waits for those whenever it reads the clock or takes a completion, which
// makes a replay of such a schedule likely rather than certain.
//
// TestMoves is a smaller simulation, of Adopt and Detach. TestFiles is one of Files.
// TestRelays is one of Relay.
//
//	go test ./internal/suites/faults                            # Two thousand schedules.
//	go test ./internal/suites/faults -seed 5000 -seeds 100000   # More, from another seed on.
//	go test ./internal/suites/faults -stride 3                  # Only those with UDP.
//	go test ./internal/suites/faults -stride 16                 # Only those with TLS.
//	go test ./internal/suites/faults -seed 1234 -seeds 1 -v     # Replay one, with its whole trace.
package faults
