package reactor

import (
	"fmt"
	"os"
	"slices"
	"time"

	epoll "github.com/ringloop/ringloop/fallback_epoll"
	"github.com/ringloop/ringloop/internal/platform/portable"
	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/ring"
)

// Backend names the kernel interface that a Group's loops use. It works with
// [flag.TextVar], as "auto", "io_uring", "epoll" or "portable".
type Backend int

const (
	// Auto obeys the environment variable RINGLOOP_BACKEND, as if its value had
	// been given in place of Auto. Otherwise, on Linux, it takes io_uring if every loop
	// can set up a ring, and else epoll. Off Linux it takes Portable. [Group.Backend] tells why.
	Auto Backend = iota
	// IOURing is io_uring, on Linux 6.1 and later. If it cannot start, that is an
	// error, not a reason to fall back.
	IOURing
	// Epoll is epoll. Off Linux, it and IOURing give [errors.ErrUnsupported].
	Epoll
	// Portable is built on package net, for development on macOS and Windows. It keeps the
	// rules but not the speed, and the little that it cannot do gives [errors.ErrUnsupported].
	Portable
)

const backendVariable = "RINGLOOP_BACKEND"

var backendNames = []string{Auto: "auto", IOURing: "io_uring", Epoll: "epoll", Portable: "portable"}

func (b Backend) known() bool { return b >= 0 && int(b) < len(backendNames) }

// String returns the back end's name.
func (b Backend) String() string {
	if !b.known() {
		return fmt.Sprintf("Backend(%d)", int(b))
	}
	return backendNames[b]
}

// MarshalText returns the back end's name.
func (b Backend) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

// UnmarshalText sets b to the back end that text names.
func (b *Backend) UnmarshalText(text []byte) error {
	i := slices.Index(backendNames, string(text))
	if i < 0 {
		return unknownBackend(string(text))
	}
	*b = Backend(i)
	return nil
}

func unknownBackend(name string) error {
	return fmt.Errorf("unknown back end %q, want auto, io_uring, epoll or portable", name)
}

// resolve checks b and applies the environment. The result may still be Auto.
func (b Backend) resolve() (Backend, error) {
	if !b.known() {
		return b, fmt.Errorf("%w: %w", ErrConfig, unknownBackend(b.String()))
	}
	if name := os.Getenv(backendVariable); b == Auto && name != "" {
		if err := b.UnmarshalText([]byte(name)); err != nil {
			return b, fmt.Errorf("%w: %s: %w", ErrConfig, backendVariable, err)
		}
	}
	return b, nil
}

// choice is a back end other than Auto, and how it came to be used.
type choice struct {
	backend       Backend
	whyNotIOURing error
	auto          bool // Auto took io_uring, and may still leave it for epoll.
}

// autoChoice returns what Auto tries first for a new Group.
func autoChoice() choice {
	if system.OnLinux {
		return choice{backend: IOURing, auto: true}
	}
	return choice{backend: Portable, whyNotIOURing: system.Unsupported(IOURing.String())}
}

// Backend returns the back end in use, which is never Auto. If Auto settled for
// another, it also returns what went wrong with io_uring. While a [Group.Rebuild]
// has switched only some of the loops, the answer is Epoll.
//
// Any goroutine may call it.
func (g *Group) Backend() (b Backend, whyNotIOURing error) {
	for _, l := range g.loops {
		if c := l.choice.Load(); c.backend != IOURing {
			return c.backend, c.whyNotIOURing
		}
	}
	return IOURing, nil
}

// sameSockets reports whether two back ends can use each other's descriptors.
func sameSockets(a, b Backend) bool { return (a == Portable) == (b == Portable) }

func errOtherSockets(from, to Backend) error {
	return fmt.Errorf("ringloop: from %v to %v: %w", from, to, portable.Unsupported("exchange sockets with another"))
}

// opener makes a loop's selectors, on its thread.
type opener func(Backend) (selector.Selector, error)

// platform makes what one loop runs on. Tests replace it.
type platform func(*Config) (selector.System, opener, error)

func realPlatform(cfg *Config) (selector.System, opener, error) {
	if cfg.Backend == Portable {
		sys := portable.New()
		return sys, func(Backend) (selector.Selector, error) { return sys.NewSelector(), nil }, nil
	}
	sys, err := system.New()
	if err != nil {
		return nil, nil, err
	}
	return sys, func(b Backend) (selector.Selector, error) {
		if b == IOURing {
			return ring.New(cfg.IOURing, sys.WakeFD())
		}
		return epoll.New(cfg.Epoll, sys.WakeFD())
	}, nil
}

// systemNow is the clock of real loops, for executors that have no System.
func systemNow() time.Duration { return system.Now() }
