// Package netconn puts [net.Listener] and [net.Conn] on top of a [reactor.Group],
// so that code written for package net, such as net/http, runs on loops unchanged.
//
// The loops do the I/O and goroutines wait for it, which costs a hand-off in each
// direction. It is a way to migrate; a [reactor.Handler] is the fast path.
//
// Everything here is safe from any goroutine. A call that would have to wait for
// the loop that it is made on returns [tasks.ErrDeadlock] instead.
//
// Stop a server before its Group. When the Group shuts down, listeners close and
// reads fail with [tasks.ErrShutdown], while writes go on until Close or the
// shutdown's timeout. See docs/netconn.md for how all this differs from package net.
package netconn
