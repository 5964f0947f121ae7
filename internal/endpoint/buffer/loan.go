package buffer

// Loan tells a lender when the queues of one loop are done with its bytes.
type Loan struct {
	Lender  Lender
	holders int
}

// Lender owns the bytes of a Loan. Its methods must not touch a Queue.
type Lender interface {
	// LoanSize returns the memory that stays in use while a queue has any of the bytes.
	LoanSize() int
	// LoanEnded is called when the last holder lets go. After a selector has broken, the
	// kernel may still read the bytes.
	LoanEnded()
}

// Hold keeps the loan from ending until Release. A lender holds it while it lends.
func (l *Loan) Hold() { l.holders++ }

// Release undoes one Hold.
func (l *Loan) Release() {
	l.holders--
	if l.holders == 0 {
		l.Lender.LoanEnded()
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
