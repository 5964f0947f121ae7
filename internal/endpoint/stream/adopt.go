package stream

import (
	"github.com/ringloop/ringloop/internal/endpoint/tlsio"
	"github.com/ringloop/ringloop/internal/selector"
)

// Adopt is Start for a socket that somebody else has read input from (C32). With a session,
// that input is plaintext, and the connection goes on with the session's next record.
func (c *Conn) Adopt(site *Site, fd int, kind selector.Kind, events Events, input []byte, session *tlsio.Session) {
	if !c.register(site, fd, kind, events) {
		return
	}
	c.in.Append(&site.pool, input)
	c.unoffered = true
	if session == nil {
		c.begin()
		return
	}
	s := &tlsStage{c: c, session: session}
	session.SetOwner(s)
	c.ensureExtras().stage = s
	c.begin()
	s.openRecord() // It has no input yet, but may have met the end of the stream before it came.
}

// keepNonblocking comes before each call that would wait if O_NONBLOCK had been cleared.
func (c *Conn) keepNonblocking() {
	if c.site.Adopted {
		c.site.system.KeepNonblocking(c.entry.FD())
	}
}
