package executor

// State is a stage in a loop's life. It only moves forward (G5).
type State int32

// Package reactor exports and documents the states.
const (
	NotStarted State = iota
	Started
	ShuttingDown
	ShutDown
	Terminated
)

// State returns the current state.
func (c *Core) State() State { return State(c.state.Load()) }

// ShuttingDown reports whether Shutdown has been called, or the loop has died.
func (c *Core) ShuttingDown() bool { return c.State() >= ShuttingDown }

// start marks the loop as started, and returns its state.
func (c *Core) start() State {
	if s := c.State(); s != NotStarted {
		return s
	}
	return c.advance(Started)
}

// advance moves on to s, unless the loop is past it, and returns the state.
func (c *Core) advance(s State) State {
	for {
		if old := c.State(); old >= s || c.state.CompareAndSwap(int32(old), int32(s)) {
			return max(old, s)
		}
	}
}
