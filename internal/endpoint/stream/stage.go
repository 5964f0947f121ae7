package stream

// stage sits between the socket and the handler's bytes. The rest of the package does not
// know which one a connection has: inClear, a prefaceStage or a tlsStage.
type stage interface {
	// transparent reports whether the bytes on the socket are the handler's own.
	transparent() bool

	// receive takes bytes from the socket, and passes the handler's to Conn.deliver.
	receive(data []byte)
	// truncation returns an error if the input has ended where the stage allows no end.
	truncation() error

	// transmit starts a send, if there is anything to send. None is in flight.
	transmit()
	// transmitted takes the result of that send, and returns how many of the handler's
	// bytes have reached the kernel with it.
	transmitted(n int) (progress int)
	// heldOutput returns how many unsent bytes the stage has taken from Conn.out.
	heldOutput() int
	// endOutput tells that nothing more will be written.
	endOutput()
	// outputDone reports whether the stage has sent all that must come before FIN.
	outputDone() bool

	// release frees the stage's memory. Unless settled, the kernel may still read it.
	release(settled bool)

	// The rest is called only while the stage holds pausedByHandshake.

	// continueHandshake is the first step of a flush.
	continueHandshake()
	// handshakeBacklog returns how much input the handshake has yet to read.
	handshakeBacklog() int
	// abandonHandshake tells that the connection is closing. The stage may remove itself.
	abandonHandshake()
}

func (c *Conn) stage() stage {
	if c.extras == nil || c.extras.stage == nil {
		return (*inClear)(c)
	}
	return c.extras.stage
}

// inClear is the stage that changes nothing. It has no state, so it costs no memory.
type inClear Conn

func (s *inClear) receive(data []byte) { (*Conn)(s).deliver(data) }
func (s *inClear) transmit()           { (*Conn)(s).transmitInClear(maxSend) }

func (s *inClear) transmitted(n int) int {
	s.out.Discard(&s.site.pool, n)
	return n
}

func (*inClear) transparent() bool     { return true }
func (*inClear) truncation() error     { return nil }
func (*inClear) heldOutput() int       { return 0 }
func (*inClear) endOutput()            {}
func (*inClear) outputDone() bool      { return true }
func (*inClear) release(bool)          {}
func (*inClear) continueHandshake()    {}
func (*inClear) handshakeBacklog() int { return 0 }
func (*inClear) abandonHandshake()     {}
