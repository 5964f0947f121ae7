package reactor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

// C30
func TestEachKeyHasItsOwnValueOnEachConnection(t *testing.T) {
	var names [2]reactor.Key[string]
	var cause reactor.Key[error]
	sim := reactortest.New(t, reactor.Config{})
	a, b := sim.Accept(conntest.Echo, reactor.ConnConfig{}).Conn(), sim.Accept(conntest.Echo, reactor.ConnConfig{}).Conn()
	require.Empty(t, names[0].Get(a))

	cause.Set(a, errTestCause)
	names[0].Set(a, "first")
	names[1].Set(a, "second")
	names[1].Set(b, "other")
	names[0].Set(a, "changed")
	require.Equal(t, []string{"changed", "second", "", "other"}, []string{names[0].Get(a), names[1].Get(a), names[0].Get(b), names[1].Get(b)})
	require.Equal(t, errTestCause, cause.Get(a))
	cause.Set(a, nil)
	require.NoError(t, cause.Get(a))
}

// C30, C31
func TestKeyLastsFromAPrefaceToOnClose(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		var trail reactor.Key[string]
		cfg := withLayers(keepingDoor(func(c *reactor.Conn, open func()) {
			trail.Set(c, trail.Get(c)+", layer")
			open()
		}))
		cfg.Prefaces = []reactor.Preface{passAfter(func(c *reactor.Conn) { trail.Set(c, "preface") })}
		var last string
		end, peer := r.Pair(conntest.Script{Close: func(c *reactor.Conn, _ error) { last = trail.Get(c) }}, cfg)
		peer.Hangup()
		require.NoError(t, end.Err())
		require.Equal(t, "preface, layer", last)
	})
}

// C30
func TestOnlyTheFirstSetOfAKeyAllocates(t *testing.T) {
	var set, unset reactor.Key[[4]int]
	c := reactortest.New(t, reactor.Config{}).Accept(conntest.Echo, reactor.ConnConfig{}).Conn()
	set.Set(c, [4]int{1})
	require.Zero(t, testing.AllocsPerRun(10, func() { set.Set(c, unset.Get(c)) }))
}

// C30
func TestKeyOffTheLoopPanicsInRaceBuilds(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		var key reactor.Key[int]
		end, _ := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		check := assert.NotPanics
		if race.Enabled {
			check = assert.Panics
		}
		check(t, func() { key.Get(end.Conn) })
		check(t, func() { key.Set(end.Conn, 1) })
	})
}
