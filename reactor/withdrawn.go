package reactor

// InputWithdrawn reports whether the OnData under way should use no more of its
// input, and return. That is so after SetHandler, StartTLS, PauseRead or any kind
// of close but CloseWrite. Outside OnData it is false.
//
// A handler that takes one message a call need not ask. One that takes several
// asks before each, or it could parse bytes that belong to the next handler or to
// a TLS handshake.
func (c *Conn) InputWithdrawn() bool { return c.own("InputWithdrawn").InputWithdrawn() }
