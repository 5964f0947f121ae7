package selector

// MaxSplice is the most that one Splice moves.
const MaxSplice = 512 << 10

// Pipe moves bytes from one stream socket to another inside the kernel. It is empty between
// calls, so one serves all of a loop's connections, and none can get another's bytes.
type Pipe interface {
	// Splice takes up to limit bytes from a socket with no Receive in flight, and gives them
	// to one with no Send in flight.
	//
	// Taking nothing proves nothing: it may be the end of the stream, an urgent byte or a
	// socket that cannot be spliced. A Receive tells which, and gets past it.
	Splice(to, from, limit int) Spliced
	// Close releases the pipe.
	Close() error
}

// Spliced is the result of a Splice. Its errors are failures of the sockets, and never EAGAIN.
type Spliced struct {
	Sent     int
	Rest     []byte // Taken and not sent. It is lent until the next call.
	ReadErr  error
	WriteErr error
}
