package registry_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
)

type forgetter struct {
	selector.Selector
	forgotten int
}

func (f *forgetter) Forget(slot selector.Slot) {
	f.forgotten++
	f.Detach(slot)
}

type soleOwner struct{ echo }

func (*soleOwner) SoleOwner() bool { return true }

func TestOnlyASocketThatIsClosedForGoodIsForgotten(t *testing.T) {
	w := newWorld(t, sim.Config{})
	sel := &forgetter{Selector: w.newSelector()}
	require.NoError(t, w.Rebuild(sel))
	addSoleOwner := func() *soleOwner {
		fd, _ := w.k.Pair()
		e := new(soleOwner)
		require.NoError(t, w.Add(e, fd, selector.TCP))
		return e
	}

	w.add().Close()
	require.NoError(t, w.k.Close(addSoleOwner().Disown()))
	w.turn()
	assert.Zero(t, sel.forgotten)

	addSoleOwner().Close()
	w.turn()
	assert.Equal(t, 1, sel.forgotten)
	assert.Zero(t, w.Len())
}
