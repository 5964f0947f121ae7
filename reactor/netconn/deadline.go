package netconn

import (
	"net"
	"time"
)

// SetDeadline sets both the read and the write deadline.
func (c *Conn) SetDeadline(t time.Time) error {
	if err := c.SetReadDeadline(t); err != nil {
		return err
	}
	return c.SetWriteDeadline(t)
}

// SetReadDeadline makes Read fail from t on, even one that is waiting already. The
// connection is unharmed, and the zero time means no deadline.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.setDeadline(&c.readDeadline, t) }

// SetWriteDeadline is SetReadDeadline for Write. It has no effect on bytes that
// Write has accepted.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(&c.writeDeadline, t) }

// deadline is guarded by its Conn's mutex. It uses the runtime's timers, which unlike a loop's
// can be moved without a hand-off. net/http moves a deadline several times a request, so the timer
// is only ever brought forward. If it fires early, it is set again.
type deadline struct {
	at     time.Time // Zero unless it is still to come.
	passed bool
	timer  *time.Timer
	firing time.Time // When the timer fires, or zero if it is not running.
}

func (c *Conn) setDeadline(d *deadline, t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.opError("set", net.ErrClosed)
	}
	d.at, d.passed = t, false
	if !t.IsZero() {
		c.expireOrSchedule(d)
	}
	return nil
}

func (c *Conn) expireOrSchedule(d *deadline) {
	left := time.Until(d.at)
	if left <= 0 {
		c.expire(d)
		return
	}
	if wallOnly := d.at.Round(0); d.at == wallOnly { // Equal would ignore the monotonic reading.
		d.at = time.Now().Add(left)
	}
	switch {
	case d.timer == nil:
		d.timer = time.AfterFunc(left, func() { c.timerFired(d) })
	case d.firing.IsZero() || d.at.Before(d.firing):
		d.timer.Reset(left)
	default:
		return
	}
	d.firing = d.at
}

func (c *Conn) timerFired(d *deadline) {
	c.mu.Lock()
	defer c.mu.Unlock()
	d.firing = time.Time{}
	if !d.at.IsZero() {
		c.expireOrSchedule(d)
	}
}

func (c *Conn) expire(d *deadline) {
	d.at, d.passed = time.Time{}, true
	if d == &c.readDeadline {
		c.readable.Broadcast()
	} else {
		c.wakeWriter()
	}
}

// stop lets go of the Conn, which a running timer keeps alive.
func (d *deadline) stop() {
	d.at = time.Time{}
	if d.timer != nil {
		d.timer.Stop()
	}
}
