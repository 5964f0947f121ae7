// Package reactor is an event loop for Linux network programs, on io_uring or epoll.
// For development, it also has a [Portable] back end for macOS and Windows.
//
// A [Group] is a fixed set of loops. Each [Loop] is one goroutine that serves many
// connections, and between their events runs tasks and timers, with neither side
// able to starve the other. Code on a loop needs no locks, and must not block: give
// slow work to an [ExecutorGroup].
//
// There is one rule about goroutines. A Conn, PacketConn, Watch, timer.Timer or
// tasks.Combiner belongs to its loop, as does any function that takes one.
// Everything else is safe from any goroutine. In -race builds, using one of those
// off its loop panics with a message that names the fix.
//
// Configuration is plain structs whose zero value works. The numbered rules that
// loops follow are in docs/loop.md, and those for connections in docs/connections.md.
package reactor
