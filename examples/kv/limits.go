package main

import (
	"time"

	"github.com/ringloop/ringloop/reactor"
)

// A client that breaks one of these limits gets a protocol error, and is closed.
const (
	maxRequest = 16 << 20 // Bytes in a request, and so in a key or a value.
	maxArgs    = 1 << 20
	maxInline  = 64 << 10 // Bytes in a request that is typed as a line.
)

const (
	// maxBacklog is the output at which a subscriber is dropped, and stallTimeout
	// how long it may take none of a smaller backlog.
	maxBacklog   = 32 << 20
	stallTimeout = time.Minute
	// maxSubscribed is the memory for one client's channels. Past it, SUBSCRIBE fails.
	maxSubscribed = 1 << 20
	// overhead is what a key, a channel or a held reply is taken to cost, besides its bytes.
	overhead = 128
	// worthKeeping is the longest list of arguments or replies whose memory an idle client keeps.
	worthKeeping = 64
)

// With -aof, a client's requests wait at either of these limits.
const (
	maxBatch = 8 << 20   // Bytes of records that gather during one sync.
	maxHeld  = 256 << 10 // The cost of one client's replies that wait for a sync.
)

// maxRecord allows for a record being longer than its request.
const maxRecord = maxRequest + 1<<10

var listenConfig = reactor.ListenConfig{
	MaxConns: 10_000,
	ConnConfig: reactor.ConnConfig{
		MaxInput:  maxRequest + 1<<10, // So that the parser is the first to object.
		MaxOutput: maxBacklog,
		// Many clients send a whole pipeline before they read any of its replies.
		HighWater: 8 << 20,
	},
}
