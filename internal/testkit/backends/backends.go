// Package backends runs a test once on each back end.
package backends

import (
	"testing"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/ring"
)

// Plain is for a test that needs one back end that is sure to work: epoll on Linux.
var Plain = func() reactor.Backend {
	if testkit.OnLinux {
		return reactor.Epoll
	}
	return reactor.Portable
}()

// All returns the back ends that this system has.
func All() []reactor.Backend {
	if testkit.OnLinux {
		return []reactor.Backend{reactor.IOURing, reactor.Epoll, reactor.Portable}
	}
	return []reactor.Backend{reactor.Portable}
}

// Each runs test as a subtest for each back end, and checks that for leaks.
// Tests in package reactor that use it must be in package reactor_test.
func Each(t *testing.T, test func(t *testing.T, b reactor.Backend)) {
	t.Helper()
	for _, b := range All() {
		t.Run(b.String(), func(t *testing.T) {
			Require(t, b)
			testkit.CheckLeaks(t)
			test(t, b)
		})
	}
}

// Require skips a test or benchmark if b does not work on this machine, or is known not to pass it.
func Require(t testing.TB, b reactor.Backend) {
	t.Helper()
	switch b {
	case reactor.IOURing, reactor.Epoll:
		testkit.NeedsLinux(t, b.String())
	case reactor.Portable:
		testkit.SkipIfNotForPortable(t)
	}
	if b == reactor.IOURing {
		if err := ring.Probe(); err != nil {
			testkit.Unavailable(t, err)
		}
	}
}

// RequireAll skips a test that goes from one back end to another, unless all of this system's work.
func RequireAll(t testing.TB) {
	t.Helper()
	if testkit.OnLinux {
		Require(t, reactor.IOURing)
	}
}

// Of returns the back end that g is on.
func Of(g *reactor.Group) reactor.Backend {
	b, _ := g.Backend()
	return b
}

// Toward returns the back end for a rebuild of g that is meant to reach b. A portable
// group can be rebuilt only as it is.
func Toward(g *reactor.Group, b reactor.Backend) reactor.Backend {
	if Of(g) == reactor.Portable {
		return reactor.Portable
	}
	return b
}

// Group starts a Group that ends with the test. Connections that are still open
// then are aborted.
func Group(t testing.TB, cfg reactor.Config) *reactor.Group {
	t.Helper()
	g, err := reactor.NewGroup(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { testkit.Receive(t, g.Shutdown(0, 0).Done()) })
	return g
}
