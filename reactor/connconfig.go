package reactor

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/mailbox"
	"github.com/ringloop/ringloop/internal/endpoint/stream"
)

// Errors that end a connection or refuse a write. Test for them with [errors.Is].
// A timeout is [os.ErrDeadlineExceeded], and the kernel's errors wrap their errno.
var (
	// ErrInputFull is for unused input past [ConnConfig.MaxInput].
	ErrInputFull = stream.ErrInputFull
	// ErrOutputFull is for queued output past [ConnConfig.MaxOutput].
	ErrOutputFull = stream.ErrOutputFull
	// ErrUnwritable is for a send that would have to wait. Nothing was taken.
	ErrUnwritable = mailbox.ErrUnwritable
	// ErrAborted is for [Conn.Abort] with a nil error.
	ErrAborted = stream.ErrAborted
	// ErrHandshake is for a TLS handshake that failed, and comes with the cause.
	ErrHandshake = stream.ErrHandshake
	// ErrPreface is for a connection that ended during a [Preface], and comes with the cause.
	ErrPreface = stream.ErrPreface
	// ErrDetached is for a connection that [Conn.Detach] has handed over, and that lives on.
	ErrDetached = stream.ErrDetached
	// ErrBufferBudget is for a connection that held too much of its Group's budget.
	ErrBufferBudget = stream.ErrBufferBudget
)

// ConnConfig describes the connections of a listener or a dial. The zero value
// works, and a zero field takes its default. Sizes are in bytes.
type ConnConfig struct {
	// HighWater is the queued output above which a connection is unwritable, and
	// LowWater that below which it is writable again. The defaults are 64 KiB, or
	// half of MaxOutput if that is less, and half of HighWater.
	HighWater, LowWater int
	// WhenUnwritable says whether reading goes on meanwhile.
	WhenUnwritable ReadPolicy

	// MaxInput is the most input that a handler may leave unused. The default is 16 MiB.
	MaxInput int
	// MaxOutput is the most output that may be queued, files aside. The default is 64 MiB.
	MaxOutput int
	// MaxOffloads is the number of outstanding [Offload] calls at which reading
	// pauses. The default is 64.
	MaxOffloads int

	// Timeouts are those that a connection starts with.
	Timeouts Timeouts
	// CloseTimeout is how long Close waits for a peer that takes nothing. Output
	// that the kernel has by then is still delivered. The default is 10 s.
	CloseTimeout time.Duration

	// TLS turns TLS on, and must not be changed afterwards. For a dial, an empty
	// ServerName stands for the host dialled. Its hooks run off the loop.
	TLS *tls.Config
	// HandshakeTimeout bounds a TLS handshake, that of StartTLS too, and separately the
	// Prefaces. The default is 10 s.
	HandshakeTimeout time.Duration
	// HandshakeStall is how long a client may leave its handshake unanswered while others
	// wait for its place. The default is 10 s; lower it if hostile clients are likelier
	// than slow ones.
	HandshakeStall time.Duration
	// DialTimeout bounds a dial, from the lookup to the handshake. The default is 30 s.
	DialTimeout time.Duration

	// Control sets socket options, as in package net, after TCP_NODELAY and
	// keep-alive have been turned on. Listen calls it before binding, and
	// connections inherit what it sets. Dial calls it on the loop before connecting.
	Control func(network, address string, c syscall.RawConn) error

	// Prefaces see a connection's first bytes, one after another, before TLS.
	Prefaces []Preface
	// Layers wrap its handler. The first is the outermost, and there may be 255.
	Layers []Layer
}

// ReadPolicy says whether a connection reads while it is unwritable. With the
// zero value an accepted connection pauses, and a dialled one keeps reading: if
// both ends paused, each could wait for the other for ever.
type ReadPolicy int

const (
	// PauseReading protects a server from a peer that asks and never reads.
	PauseReading ReadPolicy = iota + 1
	// KeepReading leaves backpressure to the handler, as a proxy needs.
	KeepReading
)

func (p ReadPolicy) check() error {
	if p < 0 || p > KeepReading {
		return fmt.Errorf("WhenUnwritable is %d, want PauseReading or KeepReading", p)
	}
	return nil
}

func (p ReadPolicy) pauses(byDefault bool) bool { return p == PauseReading || p == 0 && byDefault }

// Timeouts end a quiet connection with [os.ErrDeadlineExceeded]. Zero turns one off.
// A pause by PauseRead or Offload, or a stall of the loop, is not held against the peer.
type Timeouts struct {
	ReadIdle   time.Duration // Nothing has been received.
	WriteStall time.Duration // Output is queued, and the peer has taken none of it.
	Idle       time.Duration // Nothing has been received or sent.
}

func (t Timeouts) check() error {
	return errors.Join(
		notNegative("Timeouts.ReadIdle", t.ReadIdle),
		notNegative("Timeouts.WriteStall", t.WriteStall),
		notNegative("Timeouts.Idle", t.Idle),
	)
}

// settings is a checked ConnConfig with its defaults filled in. Equal ones can share an origin.
type settings struct {
	stream.Settings
	hooks *hooks
}

// hooks is the user's code that comes before the handler.
type hooks struct {
	prefaces   []Preface
	layers     Handler // The outermost, or nil.
	layerCount int
}

var noHooks hooks

func (c *ConnConfig) hooks() (*hooks, error) {
	if len(c.Prefaces) == 0 && len(c.Layers) == 0 {
		return &noHooks, nil
	}
	if i := slices.IndexFunc(c.Prefaces, func(p Preface) bool { return p == nil }); i >= 0 {
		return nil, fmt.Errorf("the Preface at index %d is nil", i)
	}
	layers, err := stackLayers(c.Layers)
	return &hooks{slices.Clone(c.Prefaces), layers, len(c.Layers)}, err
}

func (c *ConnConfig) settings(h Handler, dialled bool) (*settings, error) {
	s := &settings{Settings: stream.Settings{
		Prefaces:            len(c.Prefaces),
		MaxInput:            cmp.Or(c.MaxInput, 16<<20),
		MaxOutput:           cmp.Or(c.MaxOutput, 64<<20),
		MaxOffloads:         cmp.Or(c.MaxOffloads, 64),
		PauseWhenUnwritable: c.WhenUnwritable.pauses(!dialled),
		Timeouts:            stream.Timeouts(c.Timeouts),
		CloseTimeout:        cmp.Or(c.CloseTimeout, 10*time.Second),
		TLS:                 c.TLS,
		Dialled:             dialled,
		HandshakeTimeout:    cmp.Or(c.HandshakeTimeout, 10*time.Second),
		HandshakeStall:      cmp.Or(c.HandshakeStall, 10*time.Second),
		MayLinger:           c.Control != nil,
	}}
	s.HighWater = cmp.Or(c.HighWater, min(64<<10, s.MaxOutput-s.MaxOutput/2))
	s.LowWater = cmp.Or(c.LowWater, s.HighWater-s.HighWater/2)

	err := errors.Join(
		notNegative("HighWater", c.HighWater), notNegative("LowWater", c.LowWater),
		notNegative("MaxInput", c.MaxInput), notNegative("MaxOutput", c.MaxOutput),
		notNegative("MaxOffloads", c.MaxOffloads), notNegative("CloseTimeout", c.CloseTimeout),
		notNegative("HandshakeTimeout", c.HandshakeTimeout), notNegative("DialTimeout", c.DialTimeout),
		notNegative("HandshakeStall", c.HandshakeStall), c.Timeouts.check(), c.WhenUnwritable.check(),
	)
	switch t := c.TLS; {
	case err != nil:
	case isNil(h):
		err = errors.New("the Handler is nil")
	case s.LowWater > s.HighWater || s.HighWater > s.MaxOutput:
		err = fmt.Errorf("LowWater, HighWater and MaxOutput are %d, %d and %d, want them in rising order", s.LowWater, s.HighWater, s.MaxOutput)
	case t != nil && !dialled && len(t.Certificates) == 0 && t.GetCertificate == nil && t.GetConfigForClient == nil:
		err = errors.New("TLS has no Certificates, GetCertificate or GetConfigForClient")
	default:
		s.hooks, err = c.hooks()
	}
	return s, badSetting(err)
}

func notNegative[T int | time.Duration](field string, v T) error {
	if v < 0 {
		return fmt.Errorf("%s is %v, want zero or more", field, v)
	}
	return nil
}

func checkStreamNetwork(network string) error {
	switch network {
	case "tcp", "tcp4", "tcp6", "unix":
		return nil
	}
	return net.UnknownNetworkError(network)
}
