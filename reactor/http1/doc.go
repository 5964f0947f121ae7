// Package http1 is an HTTP/1.1 server (RFC 9110 and 9112) whose hot routes run on the loop.
// Every other request goes to an ordinary [net/http.Handler], on a goroutine.
//
// [New] returns a [reactor.Handler], so listening, TLS, limits on connections and graceful
// shutdown are those of package reactor. A [Route]'s handler must not block. It borrows a
// [Request], and answers through a [Response], at once or later.
//
// docs/http.md is the guide, and lists every limit.
package http1
