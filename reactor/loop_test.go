package reactor_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

func TestTasksAndTimersSurviveRebuilds(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		g := backends.Group(t, reactor.Config{Backend: b, Loops: 2})
		timer := g.Schedule(time.Millisecond, func() {})
		_, err := g.Rebuild(reactor.Epoll).Wait(t.Context())
		require.NoError(t, err)
		on, err := tasks.Submit(g, func() (bool, error) { return g.InLoop(), nil }).Wait(t.Context())
		require.NoError(t, err)
		require.True(t, on)
		_, err = timer.Wait(t.Context())
		require.NoError(t, err)
		require.NoError(t, g.Close())
	})
}
