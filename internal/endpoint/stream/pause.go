package stream

// PauseRead stops OnData and OnEOF.
func (c *Conn) PauseRead() { c.pauses |= pausedByUser }

// ResumeRead undoes PauseRead.
func (c *Conn) ResumeRead() { c.resume(pausedByUser) }

// HoldRead is a pause that only one call of ReleaseRead ends.
func (c *Conn) HoldRead() {
	c.ensureExtras().holds++
	c.pauses |= pausedByHolds
}

// ReleaseRead undoes one HoldRead.
func (c *Conn) ReleaseRead() {
	c.extras.holds--
	if c.extras.holds == 0 {
		c.resume(pausedByHolds)
	}
}

func (c *Conn) resume(pause pauses) {
	if c.pausedBy(pause) {
		c.pauses &^= pause
		c.watchdog.restartIdle() // Idle timeouts start afresh after a pause (C17).
		c.offerAgain()
	}
}

// SetPauseWhenUnwritable replaces the setting for this connection, and applies it at once (C9).
func (c *Conn) SetPauseWhenUnwritable(pause bool) {
	if pause == c.pauseWhenUnwritable {
		return
	}
	c.pauseWhenUnwritable = pause
	if c.drain == unwritable {
		c.pauses &^= pausedByOutput
		c.pauseForOutput()
		c.needCallbacks()
	}
}

// pauseForOutput is for a connection that is unwritable.
func (c *Conn) pauseForOutput() {
	if c.pauseWhenUnwritable && c.output != outputFailed {
		c.pauses |= pausedByOutput
	}
}
