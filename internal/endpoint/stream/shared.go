package stream

import (
	"crypto/tls"
	"sync/atomic"
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/budget"
	"github.com/ringloop/ringloop/internal/endpoint/buffer"
	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/endpoint/tlsio"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/selector"
)

// Site is a loop's Shared with the Settings of a listener or a dial, so that a Conn
// needs only one pointer for both.
type Site struct {
	*Shared
	Settings
}

// Shared is what the connections of one loop have in common.
type Shared struct {
	// CheckInvariants is on in -race builds. A simulated loop turns it on too.
	CheckInvariants bool

	// HeldOutside counts the bytes that wait for the loop outside its pool, such as a topic's
	// messages. Any goroutine may add to it.
	HeldOutside atomic.Int64

	// Budget is nil unless the group has one.
	Budget *budget.Account

	table  *registry.Table
	system selector.System
	core   *executor.Core
	pool   buffer.Pool

	connections, queued     int
	handshakeInput          int // What TLS handshakes have yet to read.
	heldByHandlers          int // The sum of SetBuffered.
	bytesRead, bytesWritten uint64

	timeouts       timeoutQueue
	recentTimeouts recentTimeouts
	sources        sources
	preloads       preloads
	pipe           sharedPipe

	vector    [selector.MaxVector][]byte // Scratch for one send.
	plaintext []byte                     // Scratch for TLS, made on first use.

	// With one queue, a loop that dials itself could fill every place with clients
	// that wait for a server.
	acceptedHandshakes, dialledHandshakes handshakeQueue
}

// NewShared returns the state for a loop with no connections yet.
func NewShared(table *registry.Table, core *executor.Core) *Shared {
	return &Shared{
		CheckInvariants: race.Enabled, table: table, system: table.System, core: core,
		timeouts: timeoutQueue{setFor: never, cutoff: never},
	}
}

// plaintextScratch has room for one record's plaintext, until the next call.
func (s *Shared) plaintextScratch() []byte {
	if s.plaintext == nil {
		s.plaintext = make([]byte, tlsio.MaxPlaintext)
	}
	return s.plaintext
}

// Counters tell what a loop's connections hold and have done.
type Counters struct {
	Connections  int
	QueuedOutput int
	Buffers      int // Chunks of input and output in use.
	Timers       int // Pending timeouts that the core does not count.

	BytesRead, BytesWritten uint64 // As on the wire.
}

// Counters returns the present figures.
func (s *Shared) Counters() Counters {
	return Counters{s.connections, s.queued, s.pool.Lent(), s.timeouts.extraTimers(), s.bytesRead, s.bytesWritten}
}

// Settings are the checked and completed settings of a listener or a dial. They never change.
type Settings struct {
	HighWater, LowWater int
	MaxInput, MaxOutput int
	MaxOffloads         int
	PauseWhenUnwritable bool

	Timeouts     Timeouts
	CloseTimeout time.Duration
	MayLinger    bool // Somebody else has had the chance to set SO_LINGER.
	Adopted      bool // Somebody else may still have a descriptor of the socket.

	Prefaces         int // How many steps Events.Preface has.
	TLS              *tls.Config
	Dialled          bool // The client's side of TLS.
	HandshakeTimeout time.Duration
	HandshakeStall   time.Duration
}
