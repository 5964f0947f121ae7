package reactor_test

import (
	"errors"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

func portableRig(t *testing.T) *conntest.Rig {
	testkit.CheckLeaks(t)
	return conntest.New(t, reactor.Config{Backend: reactor.Portable})
}

func requireNotOnPortable(t *testing.T, err error) {
	t.Helper()
	require.ErrorIs(t, err, errors.ErrUnsupported)
	require.ErrorContains(t, err, "the portable back end cannot")
}

func TestAutoTakesPortableOffLinuxOrByName(t *testing.T) {
	t.Setenv("RINGLOOP_BACKEND", "")
	b, why := backends.Group(t, reactor.Config{Loops: 1}).Backend()
	if testkit.OnLinux {
		require.NotEqual(t, reactor.Portable, b)
	} else {
		require.Equal(t, reactor.Portable, b)
		require.ErrorIs(t, why, errors.ErrUnsupported)
		require.ErrorContains(t, why, "io_uring needs Linux")
		for _, b := range []reactor.Backend{reactor.IOURing, reactor.Epoll} {
			_, err := reactor.NewGroup(reactor.Config{Backend: b})
			require.ErrorIs(t, err, errors.ErrUnsupported)
		}
	}

	t.Setenv("RINGLOOP_BACKEND", "portable")
	g := backends.Group(t, reactor.Config{Loops: 1})
	b, why = g.Backend()
	require.Equal(t, reactor.Portable, b)
	require.NoError(t, why)
	require.Equal(t, reactor.Portable, g.Stats().Backend)
}

func TestPortableRefusesToWatch(t *testing.T) {
	r := portableRig(t)
	_, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
	_, err := r.Next().Watch(peer.Conn.(syscall.Conn), reactor.Readable, func(reactor.Events) { t.Error("it was called") })
	requireNotOnPortable(t, err)
}

func TestPortableExportsAListenerExceptOnWindows(t *testing.T) {
	ln := portableRig(t).Serve(conntest.Echo, reactor.ListenConfig{})
	if f, err := ln.File(); runtime.GOOS == "windows" {
		requireNotOnPortable(t, err)
	} else {
		require.NoError(t, err)
		require.NoError(t, f.Close())
	}
	conntest.Dial(t, ln.Addr()).Echo("still listening")
}

// L14
func TestPortableIsRebuiltOnlyAsItself(t *testing.T) {
	t.Setenv("RINGLOOP_BACKEND", "")
	r := portableRig(t)
	_, peer := r.Pair(conntest.Script{Data: conntest.Echo}, reactor.ConnConfig{})
	for _, b := range []reactor.Backend{reactor.IOURing, reactor.Epoll} {
		requireNotOnPortable(t, looptest.Outcome(t, r.Rebuild(b)))
		peer.Echo("undisturbed")
	}
	for _, b := range []reactor.Backend{reactor.Auto, reactor.Portable} {
		looptest.Value(t, r.Rebuild(b))
		require.Equal(t, reactor.Portable, backends.Of(r.Group))
		peer.Echo("rebuilt")
	}
	require.EqualValues(t, 2, r.Baseline().Rebuilds)
}

func TestOtherBackEndsExchangeNoSocketsWithPortable(t *testing.T) {
	backends.Require(t, reactor.Epoll)
	portable, epoll := portableRig(t).Group, backends.Group(t, reactor.Config{Backend: reactor.Epoll, Loops: 1})
	requireNotOnPortable(t, looptest.Outcome(t, epoll.Rebuild(reactor.Portable)))
	require.Equal(t, reactor.Epoll, backends.Of(epoll))
	for serving, accepting := range map[*reactor.Group]*reactor.Group{portable: epoll, epoll: portable} {
		_, err := serving.Listen("tcp", "127.0.0.1:0", conntest.Echo, reactor.ListenConfig{Acceptors: accepting})
		requireNotOnPortable(t, err)
	}
}
