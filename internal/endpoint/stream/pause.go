package stream

// holds is the calls of HoldRead that are not yet released. They share pausedByUser with
// PauseRead, so while there are any, paused keeps what that has asked for.
type holds struct {
	count  int32
	paused bool
}

func (c *Conn) held() bool { return c.extras != nil && c.extras.holds.count > 0 }

// PauseRead stops OnData and OnEOF.
func (c *Conn) PauseRead() {
	if c.held() {
		c.extras.holds.paused = true
	}
	c.pauses |= pausedByUser
}

// ResumeRead undoes PauseRead.
func (c *Conn) ResumeRead() {
	if c.held() {
		c.extras.holds.paused = false
	} else {
		c.resume(pausedByUser)
	}
}

// HoldRead is a pause that only one call of ReleaseRead ends.
func (c *Conn) HoldRead() {
	h := &c.ensureExtras().holds
	if h.count == 0 {
		h.paused = c.pausedBy(pausedByUser)
	}
	h.count++
	c.pauses |= pausedByUser
}

// ReleaseRead undoes one HoldRead.
func (c *Conn) ReleaseRead() {
	h := &c.extras.holds
	h.count--
	if h.count == 0 && !h.paused {
		c.resume(pausedByUser)
	}
}

func (c *Conn) resume(pause pauses) {
	if c.pausedBy(pause) {
		c.pauses &^= pause
		c.watchdog.restartIdle() // Idle timeouts start afresh after a pause (C17).
		c.offerAgain()
	}
}
