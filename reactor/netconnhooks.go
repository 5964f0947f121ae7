package reactor

import (
	"os"

	"github.com/ringloop/ringloop/internal/endpoint/stream"
	"github.com/ringloop/ringloop/internal/hook"
)

func init() {
	hook.MaxOutput = func(conn any) int { return conn.(*Conn).origin.site.MaxOutput }
	hook.Handler = func(conn any) any { return conn.(*Conn).handler }
	hook.Unread = func(conn any, pieces ...[]byte) error { return conn.(*Conn).stream.Unread(pieces...) }
	hook.RepeatShutdown = func(conn any) {
		c := conn.(*Conn)
		c.stream.RepeatShutdown(func() {
			c.CatchUp()
			c.handler.OnShutdown(c) // The layers have had theirs.
		})
	}
	hook.OfferFile = func(conn any, f *os.File, offset, n int64, gate stream.Gate) bool {
		return conn.(*Conn).stream.OfferFile(f, offset, n, gate)
	}
	hook.SendNow = func(conn any, p []byte) bool { return conn.(*Conn).sendNow(p) }
}

func (c *Conn) sendNow(p []byte) (taken bool) {
	l := c.origin.loop
	l.core.Borrow(func() (unfinished func()) {
		var sent int
		taken, sent, unfinished = c.stream.WriteBorrowed(p)
		if taken { // The loop may sleep on, and publish nothing.
			l.meters.selectorCalls.Add(1)
			l.meters.bytesWritten.Add(uint64(sent))
		}
		return unfinished
	})
	return taken
}
