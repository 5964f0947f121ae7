package stream

// OpenBeneathLayer prepares for an OnOpen that a layer passes on, which may be late (C30). Input
// that has waited for it is offered again. It reports false if the connection is ending.
func (c *Conn) OpenBeneathLayer() bool {
	if c.discardsInput() {
		return false
	}
	c.offerAgain()
	return true
}
