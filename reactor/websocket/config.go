package websocket

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ringloop/ringloop/reactor"
)

// Config describes WebSockets. The zero value works, and a zero field takes its default.
type Config struct {
	// MaxMessage is the size in bytes of the largest message that the peer may send, once it is
	// inflated. It does not depend on [reactor.ConnConfig.MaxInput]. The default is 16 MiB.
	MaxMessage int

	// PingInterval is how long the peer may be silent before it is pinged, and then how long
	// it has to answer. A peer that is still taking the output ahead of the ping is given more
	// time. The default is 30 s, and a negative value turns pings off.
	PingInterval time.Duration
	// CloseTimeout is how long the peer has to finish closing. It too is given again to a peer
	// that is still taking earlier output. The default is 10 s.
	CloseTimeout time.Duration

	// Subprotocols are those that this side speaks, best first. If the two sides have none
	// in common, the connection opens without one.
	Subprotocols []string
	// Compression accepts or offers permessage-deflate. Each message is compressed by itself,
	// so a connection keeps no compressor.
	Compression bool

	// AllowOrigin, unless nil, can admit a request whose Origin names another host than its Host
	// does. It is given the field's value, such as "https://example.com". It runs on the goroutine
	// that upgrades, so several may call it at once. A client does not use it.
	AllowOrigin func(origin string) bool

	// Conn is for the connections that this package puts on a loop: those of [Dial], and those
	// that [Upgrader.UpgradeHTTP] takes from package net. PingInterval replaces its Timeouts.
	// Its TLS and Prefaces are for Dial alone.
	Conn reactor.ConnConfig
}

// terms are what a connection runs on: a checked Config, and what its handshake agreed.
// They never change, so connections share them.
type terms struct {
	maxMessage   int64
	closeTimeout time.Duration
	timeouts     reactor.Timeouts

	client      bool
	compressed  bool
	subprotocol string
}

// terms returns those of a server's connection with no subprotocol or compression.
func (c *Config) terms() (terms, error) {
	switch i := slices.IndexFunc(c.Subprotocols, func(name string) bool { return !isToken(name) }); {
	case c.MaxMessage < 0:
		return terms{}, badSetting("MaxMessage is %d, want zero or more", c.MaxMessage)
	case c.CloseTimeout < 0:
		return terms{}, badSetting("CloseTimeout is %v, want zero or more", c.CloseTimeout)
	case i >= 0:
		return terms{}, badSetting("the subprotocol %q is not an HTTP token", c.Subprotocols[i])
	}
	const ample = math.MaxInt64 / 4 // More than anybody can reach, and safe to double.
	ping := min(max(cmp.Or(c.PingInterval, 30*time.Second), 0), ample)
	return terms{
		maxMessage:   min(int64(cmp.Or(c.MaxMessage, 16<<20)), ample),
		closeTimeout: cmp.Or(c.CloseTimeout, 10*time.Second),
		// ReadIdle stands still while the handler pauses reading, and WriteStall does not.
		timeouts: reactor.Timeouts{ReadIdle: ping, WriteStall: 2 * ping},
	}, nil
}
