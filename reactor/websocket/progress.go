package websocket

import "github.com/ringloop/ringloop/reactor"

// progress is how far the peer has come with our output. It tells a slow reader, which has yet
// to see a ping or a close frame, from a peer that is gone.
type progress struct {
	taken   int64 // Bytes that it has acknowledged.
	backlog bool  // There are more.
}

// measureProgress goes by the kernel, whose buffer can hide megabytes of a backlog.
func measureProgress(transport *reactor.Conn) progress {
	waiting := transport.Unacknowledged()
	return progress{transport.Written() - int64(waiting), waiting > 0}
}

// reducedBacklogOf reports whether the peer has been working through a backlog since before.
// Taking output as it comes proves nothing: the kernel of a frozen program does that too.
func (p progress) reducedBacklogOf(before progress) bool {
	return before.backlog && p.taken > before.taken
}
