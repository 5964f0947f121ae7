package stream

// InputWithdrawn reports whether the handler is in the middle of an offer that
// would not be repeated to it now (C2).
func (c *Conn) InputWithdrawn() bool { return c.is(offering) && c.is(undeliverable|replaced) }
