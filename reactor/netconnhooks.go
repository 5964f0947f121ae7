package reactor

import "github.com/ringloop/ringloop/internal/hook"

func init() {
	hook.MaxOutput = func(conn any) int { return conn.(*Conn).origin.site.MaxOutput }
	hook.Handler = func(conn any) any { return conn.(*Conn).handler }
	hook.Unread = func(conn any, pieces ...[]byte) error { return conn.(*Conn).stream.Unread(pieces...) }
}
