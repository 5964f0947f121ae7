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

// Each runs test as a subtest for each back end, and checks that for leaks.
// Tests in package reactor that use it must be in package reactor_test.
func Each(t *testing.T, test func(t *testing.T, b reactor.Backend)) {
	t.Helper()
	for _, b := range []reactor.Backend{reactor.IOURing, reactor.Epoll} {
		t.Run(b.String(), func(t *testing.T) {
			Require(t, b)
			testkit.CheckLeaks(t)
			test(t, b)
		})
	}
}

// Require skips a test or benchmark if b does not work on this machine.
func Require(t testing.TB, b reactor.Backend) {
	t.Helper()
	if b == reactor.IOURing || b == reactor.Epoll {
		testkit.NeedsLinux(t, b.String())
	}
	if b == reactor.IOURing {
		if err := ring.Probe(); err != nil {
			testkit.Unavailable(t, err)
		}
	}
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
