package buffer

// Loan tells a lender when the queues of one loop are done with its bytes.
type Loan struct {
	// Ended is called when the last holder lets go. Unless reusable, the kernel may
	// still read the bytes. It must not touch a Queue.
	Ended func(reusable bool)

	holders   int
	abandoned bool
}

// Hold keeps the loan from ending until Release. A lender holds it while it lends.
func (l *Loan) Hold() { l.holders++ }

// Release undoes one Hold.
func (l *Loan) Release() {
	l.holders--
	if l.holders == 0 {
		l.Ended(!l.abandoned)
	}
}

func (c *chunk) beginLoan(l *Loan) {
	if l != nil {
		c.loan = l
		l.Hold()
	}
}

func (c *chunk) endLoan() {
	if l := c.loan; l != nil {
		c.loan = nil
		l.Release()
	}
}
