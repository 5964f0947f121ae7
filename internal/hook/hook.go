// Package hook lets simulations step a real loop, and package netconn reach into a connection,
// without package reactor having to export the means. Importing reactor sets it up.
package hook

import (
	"time"

	"github.com/ringloop/ringloop/internal/selector"
)

// Machine is what a stepped loop runs on.
type Machine struct {
	System      selector.System
	NewSelector func() (selector.Selector, error) // Also called for each rebuild.
	// Nap stands in for the sleep of a loop whose selector is broken. With nil,
	// that sleep ends at once.
	Nap func(timeout time.Duration)
}

// Stepper drives a loop that has no goroutine of its own. The goroutine that made
// it is the loop until the loop terminates, and only that one may call it.
type Stepper interface {
	// Turn runs one turn, whose wait lasts no longer than limit; selector.Forever
	// sets none. If that turn ends shutting down, the loop terminates. Turn
	// reports whether the loop is still alive.
	Turn(limit time.Duration) bool
	// Busy reports whether the next turn has work that needs no wait and no I/O.
	Busy() bool
	// NextDeadline returns the clock reading at which the loop next wakes by
	// itself, or math.MaxInt64.
	NextDeadline() time.Duration
	// Close terminates the loop at once, if it is alive. Call it in the end, since
	// the goroutine is locked to its thread until then.
	Close()
}

// NewSteppedGroup takes a reactor.Config and returns a *reactor.Group of one loop,
// which its Next method returns. The types are any because reactor imports this
// package.
var NewSteppedGroup func(config any, m Machine) (group any, s Stepper, err error)
