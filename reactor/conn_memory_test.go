package reactor_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
)

// C3
func TestUnusedInputTakesAtMostTwiceItsSize(t *testing.T) {
	const size = 6 << 20
	data := conntest.Noise(0, size)
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		_, peer := r.Pair(conntest.Script{Data: useNothing}, reactor.ConnConfig{})
		before := liveHeap()
		peer.Pour(data)
		awaitBytesRead(t, r, size)
		require.Less(t, liveHeap(), before+2*size)
	})
}
