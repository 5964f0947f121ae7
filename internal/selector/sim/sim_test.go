package sim_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit"
)

// bench is a kernel with one connection, attached to slot 0.
type bench struct {
	*sim.Kernel
	sel  selector.Selector
	fd   int
	peer *sim.Peer
}

func newBench(t *testing.T, cfg sim.Config) *bench {
	b := &bench{Kernel: sim.New(cfg)}
	var err error
	b.sel, err = b.NewSelector()
	require.NoError(t, err)
	b.fd, b.peer = b.Pair()
	require.NoError(t, b.sel.Attach(0, b.fd, selector.TCP))
	return b
}

func vector(s string) [][]byte { return [][]byte{[]byte(s)} }

func TestBreachesAreRecorded(t *testing.T) {
	for want, misuse := range map[string]func(*bench){
		"which has one in flight":  func(b *bench) { b.sel.Receive(0); b.sel.Receive(0) },
		"Detach of slot 0 with":    func(b *bench) { b.sel.Receive(0); b.sel.Detach(0) },
		"Close of a selector with": func(b *bench) { b.sel.Receive(0); _ = b.sel.Close() },
		"while it is attached":     func(b *bench) { _ = b.Close(b.fd) },
		"Close on descriptor":      func(b *bench) { b.sel.Detach(0); _ = b.Close(b.fd); _ = b.Close(b.fd) },
		"Write on descriptor":      func(b *bench) { _, _ = b.Write(b.fd+1, vector("x")) },
		"while a Send is":          func(b *bench) { b.sel.Send(0, vector("x")); _, _ = b.Write(b.fd, vector("y")) },
		"an empty buffer":          func(b *bench) { b.sel.Send(0, vector("")) },
		"Send of 0 buffers":        func(b *bench) { b.sel.Send(0, nil) },
		"which is not in flight":   func(b *bench) { b.sel.Cancel(0, selector.Send) },
		"which is free":            func(b *bench) { b.sel.Receive(1) },
		"of another kind":          func(b *bench) { b.sel.Detach(0); _ = b.sel.Attach(0, b.fd, selector.Polled); b.sel.Receive(0) },
		"one of which is attached": func(b *bench) { _ = b.sel.Attach(1, b.fd, selector.TCP) },
		"on a closed selector":     func(b *bench) { _ = b.sel.Close(); b.sel.Next() },
		"with a timeout of":        func(b *bench) { _, _ = b.sel.Select(-time.Second) },
		"Release called twice":     func(b *bench) { _ = b.Release(); _ = b.Release() },
		"changed before": func(b *bench) {
			bufs := vector("x")
			b.sel.Send(0, bufs)
			_, _ = b.sel.Select(0)
			bufs[0][0] = 'y'
			b.sel.Next()
		},
	} {
		b := newBench(t, sim.Config{})
		require.NoError(t, b.Breaches())
		misuse(b)
		assert.ErrorContains(t, b.Breaches(), want)
	}
}

func TestAuditNamesWhatIsLeft(t *testing.T) {
	err := newBench(t, sim.Config{}).Audit()
	for _, want := range []string{"descriptors left open: 1", "selectors left open: 1", "never released"} {
		assert.ErrorContains(t, err, want)
	}
}

// L14
func TestAbandonedSendKeepsItsBytesForGood(t *testing.T) {
	for _, reused := range []bool{false, true} {
		b := newBench(t, sim.Config{})
		b.Wedge()
		bufs := vector("x")
		b.sel.Send(0, bufs)
		require.NoError(t, b.Close(b.fd))
		require.NoError(t, b.sel.Close())
		require.NoError(t, b.Release())
		if reused {
			bufs[0][0] = 'y'
		}
		assert.Equal(t, reused, b.Audit() != nil)
	}
}

func TestLentBufferIsPoisonedAfterItsLoan(t *testing.T) {
	b := newBench(t, sim.Config{})
	_, _ = b.peer.Write([]byte("abc"))
	b.sel.Receive(0)
	_, _ = b.sel.Select(0)
	kept := b.sel.Next().Data
	assert.Equal(t, "abc", string(kept))
	b.sel.Next()
	assert.Equal(t, bytes.Repeat([]byte{sim.Poison}, 3), kept)
}

func TestLowestFreeDescriptorIsReused(t *testing.T) {
	k := sim.New(sim.Config{MaxDescriptors: 2})
	first, _ := k.Pair()
	k.Pair()
	_, err := k.Socket(sim.Loopback)
	require.ErrorIs(t, err, syscall.EMFILE)
	require.NoError(t, k.Close(first))
	again, err := k.Socket(sim.Loopback)
	require.NoError(t, err)
	assert.Equal(t, first, again)
}

func TestCloseDeliversOutputUnlessInputIsUnread(t *testing.T) {
	for input, want := range map[string]struct {
		output string
		end    error
	}{"": {"output", io.EOF}, "unread": {"ou", syscall.ECONNRESET}} {
		k := sim.New(sim.Config{})
		fd, peer := k.Pair()
		peer.Stall()
		_, _ = k.Write(fd, vector("output"))
		peer.Acknowledge(2)
		_, _ = peer.Write([]byte(input))
		require.NoError(t, k.Close(fd))
		peer.Resume()

		var got strings.Builder
		_, err := io.CopyN(&got, peer, 100)
		assert.Equal(t, want.output, got.String())
		assert.ErrorIs(t, err, want.end)
	}
}

func TestScriptedWaits(t *testing.T) {
	b := newBench(t, sim.Config{})
	wait := func() (time.Duration, error) {
		start := b.Now()
		_, err := b.sel.Select(time.Hour)
		return b.Now() - start, err
	}
	for _, step := range []struct {
		script func()
		took   time.Duration
		err    error
	}{
		{func() { b.Fruitless(1) }, 0, nil},
		{func() { b.Interrupt(1) }, 0, selector.ErrInterrupted},
		{func() { b.FailSelect(1, syscall.EIO) }, 0, syscall.EIO},
		{func() {}, time.Hour, nil},
		{func() { b.OnBlock(func(time.Duration) { b.Wake() }) }, 0, nil},
		{func() { b.SetCosts(sim.Costs{Select: time.Second}) }, time.Second, nil},
	} {
		step.script()
		took, err := wait()
		assert.Equal(t, step.took, took)
		assert.Equal(t, step.err, err)
	}
	assert.Equal(t, 2, b.Wakes())
	assert.Len(t, b.Timeouts(), 6)
	assert.Empty(t, b.Timeouts())
}

func TestHeldClockEndsAWaitOnlyWhenAdvanced(t *testing.T) {
	b := newBench(t, sim.Config{HoldClock: true})
	blocked, ended := make(chan struct{}), make(chan time.Duration)
	b.OnBlock(func(time.Duration) { close(blocked) })
	go func() {
		_, _ = b.sel.Select(time.Hour)
		ended <- b.Now()
	}()
	testkit.Receive(t, blocked)
	b.Advance(time.Minute)
	b.Advance(2 * time.Hour)
	assert.Equal(t, sim.Epoch+121*time.Minute, testkit.Receive(t, ended))
}

func TestSeedDecidesTheSchedule(t *testing.T) {
	trace := func(seed uint64) (pieces string) {
		b := newBench(t, sim.Config{Seed: seed, Faults: sim.Faults{ShortReceive: 0.9, Late: 0.5}})
		_, _ = b.peer.Write(make([]byte, 10_000))
		b.sel.Receive(0)
		for range 10 {
			_, _ = b.sel.Select(0)
			for c := b.sel.Next(); c != nil; c = b.sel.Next() {
				pieces += fmt.Sprint(len(c.Data), " ")
			}
			pieces += "|"
		}
		return pieces
	}
	first, again, other := trace(1), trace(1), trace(2)
	assert.Equal(t, first, again)
	assert.NotEqual(t, first, other)
}
