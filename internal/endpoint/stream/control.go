package stream

import "net"

// Control lends the descriptor to fn, which sets socket options (C34).
func (c *Conn) Control(fn func(fd uintptr) error) error {
	if c.closed() {
		return net.ErrClosed
	}
	c.exposed = true
	defer c.stopLingering()
	return fn(c.site.system.Native(c.entry.FD()))
}

// stopLingering undoes an SO_LINGER that would make the loop wait, and notes one of zero (C14).
func (c *Conn) stopLingering() {
	if c.closed() {
		return
	}
	if resets := c.site.system.StopLingering(c.entry.FD()); resets || c.extras != nil {
		c.ensureExtras().resetsOnClose = resets
	}
}
