package faults

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
)

// TestRelays joins two connections under faults (C38). Each peer must get a prefix of what the
// other sent, and an orderly end only after all of it. With no mishap, both streams must arrive.
func TestRelays(t *testing.T) {
	testkit.CheckLeaks(t)
	reached := make(map[string]int)
	for i := range *seeds / 4 {
		r := newRelayRun(t, *firstSeed+i)
		r.play()
		r.conclude()
		require.False(t, t.Failed(), "replay: go test ./internal/suites/faults -run Relays -seed %d -seeds 4", *firstSeed+i)
		_, spliced := r.kernel.Pipes()
		reached[map[bool]string{true: "spliced", false: "copied"}[spliced > 0]+map[bool]string{true: " and whole", false: " and cut"}[r.err == nil]]++
	}
	t.Log(reached)
	if *seeds >= 2000 {
		assert.Len(t, reached, 4, "the schedules have lost their reach")
	}
}

// relayRun is one schedule of TestRelays.
type relayRun struct {
	*rand.Rand
	t       *testing.T
	kernel  *sim.Kernel
	loop    *reactor.Loop
	stepper hook.Stepper
	sides   [2]relaySide

	socketBuffer int

	joined, over bool
	harmed       bool // The schedule has ended a connection, or may have.
	counts       [2]int64
	err          error
}

// relaySide is a connection and its peer.
type relaySide struct {
	reactor.BaseHandler
	conn   *reactor.Conn
	closes int

	peer      *sim.Peer
	stream    []byte // What the peer has to send.
	sent, got int
	finished  bool
	saw       error
	gone      bool
}

func (s *relaySide) OnOpen(c *reactor.Conn) {
	s.conn = c
	c.PauseRead()
}

func (s *relaySide) OnClose(*reactor.Conn, error) { s.closes++ }

func newRelayRun(t *testing.T, seed uint64) *relayRun {
	r := &relayRun{t: t, Rand: rand.New(rand.NewPCG(seed, 2))}
	often := func() float64 { return []float64{0, 0.05, 0.4}[r.IntN(3)] }
	seldom := func() float64 { return []float64{0, 0, 0, 0, 0.005}[r.IntN(5)] }
	r.socketBuffer = 32 << 10 << r.IntN(3)
	r.kernel = sim.New(sim.Config{
		HoldClock: true, NeverBlock: true, Seed: seed, SocketBuffer: r.socketBuffer, Buffers: 1 + r.IntN(4), BufferSize: 16 << 10 << r.IntN(4),
		Faults: sim.Faults{
			ShortSend: often(), FullSocket: often(), ShortReceive: often(), NoBuffers: often(), Eager: often(), Late: often(), Reorder: often(),
			CancelLoses: often(), Signal: often(), NoDescriptors: often(), StuckSplice: often(), FailedSend: seldom(), Reset: seldom(),
		},
	})
	cfg := reactor.Config{FruitlessWaits: -1, OnError: func(err error) { t.Errorf("reported: %v", err) }}
	group, stepper, err := hook.NewSteppedGroup(cfg, hook.Machine{System: r.kernel, NewSelector: r.kernel.NewSelector})
	require.NoError(t, err)
	r.loop, r.stepper = group.(*reactor.Group).Next(), stepper
	for i := range r.sides {
		s, cfg := &r.sides[i], reactor.ConnConfig{MaxOutput: []int{0, 0, 5000, 100_000}[r.IntN(4)], CloseTimeout: time.Hour}
		fd, peer := r.kernel.Pair()
		s.peer, s.stream = peer, conntest.Noise(i, 1<<20)
		_, err := hook.Attach(r.loop, hook.Socket{FD: fd, Handler: s, Config: cfg}, false)
		require.NoError(t, err)
	}
	r.turn(0)
	return r
}

func (r *relayRun) play() {
	steps := []func(side int){r.peerWrites, r.peerReads, r.peerReads, r.turn, r.turn, r.turn, r.turn, r.meddle}
	joinAt := r.IntN(40)
	for step := range joinAt + 1 + r.IntN(400) {
		if step == joinAt {
			r.join()
		}
		steps[r.IntN(len(steps))](r.IntN(2))
	}
}

func (r *relayRun) join() {
	a, b := r.sides[0].conn, r.sides[1].conn
	r.joined = nil == reactor.Relay(a, b, func(aToB, bToA int64, err error) {
		assert.False(r.t, r.over, "done comes once")
		assert.Equal(r.t, 2, r.sides[0].closes+r.sides[1].closes, "done follows each OnClose")
		r.over, r.counts, r.err = true, [2]int64{aToB, bToA}, err
	})
	if !r.joined {
		assert.True(r.t, r.unlucky(), "Relay refused two sound connections")
		r.err = errAbort
		a.Abort(errAbort)
		b.Abort(errAbort)
	}
}

func (r *relayRun) turn(int) { r.stepper.Turn(0) }

func (r *relayRun) unlucky() bool {
	return r.harmed || r.sides[0].peer.Severed() || r.sides[1].peer.Severed()
}

func (r *relayRun) peerWrites(side int) {
	if s := &r.sides[side]; !s.finished && !s.gone {
		p := s.stream[s.sent:]
		p = p[:min(len(p), 1+r.IntN([]int{100, 200_000}[r.IntN(2)]))]
		s.sent += len(p)
		_, _ = s.peer.Write(p) // A failure shows when it reads.
	}
}

func (r *relayRun) peerFinishes(side int) {
	if s := &r.sides[side]; !s.finished && !s.gone {
		s.finished = true
		s.peer.CloseWrite()
	}
}

var relayScratch = make([]byte, 128<<10)

func (r *relayRun) peerReads(side int) {
	s, other := &r.sides[side], &r.sides[1-side]
	if s.gone || s.saw != nil {
		return
	}
	n, err := s.peer.Read(relayScratch[:1+r.IntN(len(relayScratch))])
	assert.True(r.t, bytes.HasPrefix(other.stream[s.got:other.sent], relayScratch[:n]), "a byte is lost, repeated or made up")
	s.got += n
	if err == io.EOF {
		assert.True(r.t, other.finished && s.got == other.sent, "a cut stream looks whole")
	}
	if !errors.Is(err, syscall.EAGAIN) {
		s.saw = err
	}
}

func (r *relayRun) meddle(side int) {
	switch s, n := &r.sides[side], r.IntN(200); {
	case n < 10:
		r.loop.Group().Rebuild(reactor.Auto)
	case n < 20:
		r.kernel.Advance(time.Second)
	case n < 24:
		r.peerFinishes(side)
	case n == 24 && !s.gone:
		r.harmed, s.gone = true, true
		s.peer.Reset()
	case n == 25:
		r.harmed = true
		s.conn.Abort(errAbort)
	case !r.joined:
	case n == 26:
		r.loop.Shutdown(0, time.Hour)
	case n < 35:
		s.conn.PauseRead()
	default:
		s.conn.ResumeRead()
	}
}

// conclude ends the faults and both streams. The clock stands still, so no timer can get a stuck relay going.
func (r *relayRun) conclude() {
	r.kernel.SetFaults(sim.Faults{})
	for side := range r.sides {
		r.sides[side].conn.ResumeRead()
		r.peerFinishes(side)
	}
	for i := 0; i < 20_000 && !r.atRest(); i++ {
		r.turn(0)
		r.peerReads(i % 2)
	}
	assert.True(r.t, r.atRest(), "the relay is stuck")
	assert.Equal(r.t, r.joined, r.over)
	assert.True(r.t, r.err == nil || r.unlucky(), "the relay failed without cause: %v", r.err)
	for side := range r.sides {
		s, other := &r.sides[side], &r.sides[1-side]
		assert.LessOrEqual(r.t, r.counts[side], int64(s.sent))
		assert.GreaterOrEqual(r.t, r.counts[side], int64(other.got-r.socketBuffer), "the count lacks more than the last send")
		if r.err == nil {
			assert.EqualValues(r.t, s.sent, r.counts[side])
		}
		if !r.unlucky() {
			assert.Equal(r.t, io.EOF, s.saw)
		}
	}
	r.stepper.Close()
	assert.Zero(r.t, hook.Buffers(r.loop))
	assert.NoError(r.t, r.kernel.Audit())
}

func (r *relayRun) atRest() bool {
	rests := func(s *relaySide) bool { return s.closes == 1 && (s.gone || s.saw != nil) }
	return rests(&r.sides[0]) && rests(&r.sides[1])
}
