// Package websocket is WebSocket (RFC 6455) on a loop, for servers and clients, with optional
// permessage-deflate (RFC 7692).
//
// A [Handler] gets whole messages, on its connection's loop:
//
//	echo := websocket.HandlerFunc(func(c *websocket.Conn, k websocket.Kind, p []byte) { c.Write(k, p) })
//
// An [Upgrader] opens a connection from a route of package http1, or from an ordinary
// [net/http.Handler], and [Dial] opens one as the client. Other goroutines write through a
// [Handle], and a [Topic] broadcasts. Fragments, pings, UTF-8 checks and the close handshake
// are dealt with here, within the limits of a [Config].
package websocket
