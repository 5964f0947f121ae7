package registry_test

import (
	"errors"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
)

var errOver = errors.New("the test is over")

// world is a table on a simulated kernel, which is audited at the end.
type world struct {
	*registry.Table
	t      *testing.T
	k      *sim.Kernel
	closed bool
}

func newWorld(t *testing.T, cfg sim.Config) *world {
	cfg.NeverBlock = true
	w := &world{t: t, k: sim.New(cfg)}
	w.Table = registry.New(w.newSelector(), w.k)
	t.Cleanup(func() {
		if !w.closed {
			assert.NoError(t, w.close())
		}
		assert.NoError(t, w.k.Release())
		assert.NoError(t, w.k.Audit())
	})
	return w
}

func (w *world) close() error {
	w.closed = true
	return w.Close(errOver)
}

func (w *world) newSelector() selector.Selector {
	sel, err := w.k.NewSelector()
	require.NoError(w.t, err)
	return sel
}

func (w *world) turn() {
	w.Flush()
	_, err := w.Select(0)
	require.NoError(w.t, err)
	w.Dispatch()
}

func (w *world) turns(n int) {
	for range n {
		w.turn()
	}
}

// echo is an endpoint that sends back what it receives.
type echo struct {
	registry.Entry
	peer       *sim.Peer
	received   []byte
	sent       int
	aborted    error
	shutdowns  int
	released   []bool
	onComplete func()
	onFlush    func()
}

func (w *world) add() *echo {
	fd, peer := w.k.Pair()
	e := &echo{peer: peer}
	require.NoError(w.t, w.Add(e, fd, selector.TCP))
	return e
}

func (e *echo) say(text string) { _, _ = e.peer.Write([]byte(text)) }

func (e *echo) Complete(c *selector.Completion) {
	if c.Op == selector.Send {
		e.sent += c.N
	}
	e.received = append(e.received, c.Data...)
	e.Touch()
	if e.onComplete != nil {
		e.onComplete()
	}
}

func (e *echo) Flush() {
	if e.onFlush != nil {
		e.onFlush()
	}
	e.Receive()
	if e.sent < len(e.received) {
		e.Send([][]byte{e.received[e.sent:]})
	}
}

func (e *echo) Shutdown()             { e.shutdowns++ }
func (e *echo) Abort(cause error)     { e.aborted = cause; e.Close() }
func (e *echo) Released(settled bool) { e.released = append(e.released, settled) }

// L16
func TestEventForARemovedEndpointGoesNowhere(t *testing.T) {
	w := newWorld(t, sim.Config{})
	a, b := w.add(), w.add()
	w.turn()
	var loser *echo
	var freed int
	for e, other := range map[*echo]*echo{a: b, b: a} {
		e.say("ready in one batch")
		e.onComplete = func() {
			e.onComplete, loser, freed = nil, other, other.FD()
			other.Close()
			assert.Empty(t, other.released, "Released came inline")
		}
	}
	w.turns(3)
	assert.Empty(t, loser.received)
	assert.Equal(t, []bool{true}, loser.released)
	assert.Equal(t, -1, loser.FD())

	heir := w.add()
	assert.Equal(t, freed, heir.FD())
	heir.say("mine")
	w.turns(2)
	assert.Equal(t, "mine", string(heir.received))
	assert.Equal(t, 2, w.Len())
}

// L14
func TestRebuildsLoseNoByte(t *testing.T) {
	const text = "Every byte comes back once and in order, whichever selector carries it."
	for seed := range uint64(200) {
		w := newWorld(t, sim.Config{Seed: seed, SocketBuffer: 8, BufferSize: 3, Buffers: 2, Faults: sim.Faults{
			ShortSend: 0.3, Eager: 0.2, Late: 0.4, Reorder: 0.5, CancelLoses: 0.6, Signal: 0.2,
		}})
		e, back := w.add(), make([]byte, 0, len(text))
		e.say(text)
		for turn := uint64(0); len(back) < len(text); turn++ {
			require.Less(t, turn, uint64(10_000), "seed %d stalled", seed)
			w.turn()
			if (turn+seed)%3 == 0 {
				w.Flush()
				require.NoError(t, w.Rebuild(w.newSelector()))
			}
			n, _ := e.peer.Read(back[len(back):cap(back)])
			back = back[:len(back)+n]
		}
		require.Equal(t, text, string(back), "seed %d", seed)
		require.NoError(t, e.aborted)
		require.Len(t, w.k.Timeouts(), int(w.Counters().Calls), "counters span all selectors")
	}
}

// L14
func TestRebuildGivesUpOnlyWhatABadSelectorHolds(t *testing.T) {
	for name, bad := range map[string]struct {
		spoil func(*sim.Kernel)
		took  time.Duration
	}{
		"wedged": {(*sim.Kernel).Wedge, time.Second},
		"broken": {func(k *sim.Kernel) { k.Break(syscall.EIO) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, sim.Config{})
			held := w.add()
			w.turn()
			idle := w.add()
			bad.spoil(w.k)

			require.ErrorIs(t, w.Rebuild(w.newSelector()), registry.ErrUnsettled)
			assert.Equal(t, bad.took, w.k.Now()-sim.Epoch)
			require.ErrorIs(t, held.aborted, registry.ErrUnsettled)
			assert.Equal(t, []bool{false}, held.released)

			for _, e := range []*echo{idle, w.add()} {
				e.say("served")
				w.turns(2)
				assert.Equal(t, "served", string(e.received))
			}
			assert.Equal(t, 2, w.Len())
		})
	}
}

// L14
func TestSlowCallbacksDoNotCountAgainstSettling(t *testing.T) {
	w := newWorld(t, sim.Config{Seed: 1})
	var slow []*echo
	for range 10 {
		e := w.add()
		e.onComplete = func() { w.k.Advance(time.Minute) }
		slow = append(slow, e)
	}
	w.turn()
	w.k.SetFaults(sim.Faults{Late: 0.7})
	require.NoError(t, w.Rebuild(w.newSelector()))
	for _, e := range slow {
		assert.NoError(t, e.aborted)
	}
}

// L14
func TestEndpointAddedDuringARebuildMovesToo(t *testing.T) {
	w := newWorld(t, sim.Config{})
	first := w.add()
	w.turn()
	var added *echo
	first.onComplete = func() {
		first.onComplete, added = nil, w.add()
		added.Receive()
		assert.False(t, added.InFlight(selector.Receive))
	}
	require.NoError(t, w.Rebuild(w.newSelector()))
	added.say("moved")
	w.turn()
	assert.Equal(t, "moved", string(added.received))
}

// L14
func TestEndpointThatCannotMoveIsAbortedAlone(t *testing.T) {
	w := newWorld(t, sim.Config{})
	unlucky, other := w.add(), w.add()
	w.turn()
	w.k.FailAttach(1, syscall.ENOMEM)
	require.NoError(t, w.Rebuild(w.newSelector()))
	other.say("fine")
	w.turn()
	require.ErrorIs(t, unlucky.aborted, syscall.ENOMEM)
	assert.Equal(t, []bool{true}, unlucky.released)
	assert.Equal(t, "fine", string(other.received))
}

// L14
func TestClosedEndpointSurvivesRebuildsBackToBack(t *testing.T) {
	w := newWorld(t, sim.Config{})
	e := w.add()
	w.turn()
	e.Close()
	require.NoError(t, w.Rebuild(w.newSelector()))
	require.NoError(t, w.Rebuild(w.newSelector()))
	w.turn()
	assert.Equal(t, []bool{true}, e.released)
}

func TestFailedAddLeavesTheDescriptorToTheCaller(t *testing.T) {
	w := newWorld(t, sim.Config{})
	fd, _ := w.k.Pair()
	w.k.FailAttach(1, syscall.ENOSPC)
	require.ErrorIs(t, w.Add(&echo{}, fd, selector.TCP), syscall.ENOSPC)
	assert.Zero(t, w.Len())
	require.NoError(t, w.close())
	require.ErrorIs(t, w.Add(&echo{}, fd, selector.TCP), errOver)
	assert.NoError(t, w.k.Close(fd))
}

// C6
func TestEndpointThatTouchesItselfWaitsForTheNextFlush(t *testing.T) {
	w := newWorld(t, sim.Config{})
	e, flushes := w.add(), 0
	e.onFlush = func() { flushes++; e.Touch(); e.Touch() }
	w.turns(3)
	assert.Equal(t, 3, flushes)
	assert.True(t, w.Pending())
}

// C18
func TestShutdownNotifyShutdownsEachOpenEndpointOnce(t *testing.T) {
	w := newWorld(t, sim.Config{})
	open, closed := w.add(), w.add()
	closed.Close()
	open.NotifyShutdown()
	assert.Zero(t, open.shutdowns)
	w.Shutdown()
	late := w.add()
	late.NotifyShutdown()
	w.Shutdown()
	assert.Equal(t, []int{1, 0, 1}, []int{open.shutdowns, closed.shutdowns, late.shutdowns})

	require.NoError(t, w.close())
	require.ErrorIs(t, open.aborted, errOver)
	assert.NoError(t, closed.aborted)
}

// G11
func TestCloseCleansUpAfterGoexit(t *testing.T) {
	for name, doomed := range map[string]func(*world, *echo){
		"dispatch": func(w *world, e *echo) { e.onComplete = runtime.Goexit; e.say("x"); w.turn() },
		"flush":    func(w *world, e *echo) { e.onFlush = runtime.Goexit; e.Touch(); w.turn() },
		"rebuild":  func(w *world, e *echo) { e.onComplete = runtime.Goexit; _ = w.Rebuild(w.newSelector()) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, sim.Config{})
			a, b := w.add(), w.add()
			w.turn()
			var loop sync.WaitGroup
			loop.Go(func() { doomed(w, a); t.Error("the callback never ran") })
			loop.Wait()
			require.NoError(t, w.close())
			assert.Equal(t, []bool{true}, a.released)
			assert.Equal(t, []bool{true}, b.released)
		})
	}
}
