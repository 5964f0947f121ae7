package faults

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
)

// TestMoves echoes a stream on a connection that keeps moving between a loop and code that
// is written for package net (C32, C33). The peer must get back exactly what it sent.
func TestMoves(t *testing.T) {
	testkit.CheckLeaks(t)
	moves, broken := 0, 0
	for i := range *seeds / 4 {
		m := newMover(t, *firstSeed+i)
		m.run()
		require.False(t, t.Failed(), "replay: go test ./internal/suites/faults -run Moves -seed %d -seeds 4", *firstSeed+i)
		moves += m.moves
		if m.peer.Severed() {
			broken++
		}
	}
	if *seeds >= 2000 {
		assert.Greater(t, moves, 2000)
		assert.Positive(t, broken)
	}
}

// mover is the echo, wherever its connection is.
type mover struct {
	reactor.BaseHandler
	*rand.Rand
	t       *testing.T
	kernel  *sim.Kernel
	loop    *reactor.Loop
	stepper hook.Stepper
	calm    bool
	moves   int

	peer         *sim.Peer
	sent, echoed []byte
	peerEnded    bool
	peerSaw      error

	conn     *reactor.Conn // While a loop has it.
	byHandle bool          // It echoes through its Handle.
	nc       net.Conn      // While net code has it.
	buffered []byte        // What that code has read, and not echoed.
}

func newMover(t *testing.T, seed uint64) *mover {
	m := &mover{t: t, Rand: rand.New(rand.NewPCG(seed, 1))}
	often := func() float64 { return []float64{0, 0.1, 0.5}[m.IntN(3)] }
	seldom := func() float64 { return []float64{0, 0, 0, 0.002}[m.IntN(4)] }
	m.kernel = sim.New(sim.Config{
		HoldClock: true, NeverBlock: true, Seed: seed, SocketBuffer: 64 << m.IntN(8), Buffers: 1 + m.IntN(8), BufferSize: 16 << m.IntN(8),
		Faults: sim.Faults{
			ShortSend: often(), FullSocket: often(), ShortReceive: often(), NoBuffers: often(), Eager: often(), Late: often(),
			Reorder: often(), CancelLoses: often(), Signal: often(), NoDescriptors: often(), FailedSend: seldom(), Reset: seldom(),
		},
	})
	cfg := reactor.Config{FruitlessWaits: -1, OnError: func(err error) { t.Errorf("reported: %v", err) }}
	group, stepper, err := hook.NewSteppedGroup(cfg, hook.Machine{System: m.kernel, NewSelector: m.kernel.NewSelector})
	require.NoError(t, err)
	m.loop, m.stepper = group.(*reactor.Group).Next(), stepper
	fd, peer := m.kernel.Pair()
	m.nc, m.peer = m.kernel.NetConn(fd), peer
	return m
}

func (m *mover) run() {
	steps := []func(){m.peerWrites, m.peerWrites, m.peerReads, m.peerReads, m.turn, m.turn, m.turn, m.serveAsNet, m.meddle}
	for range 400 {
		steps[m.IntN(len(steps))]()
	}

	m.calm, m.peerEnded = true, true
	m.kernel.SetFaults(sim.Faults{})
	m.peer.CloseWrite()
	for i := 0; i < 1e5 && (m.peerSaw == nil || !m.peer.Released()); i++ {
		if m.conn != nil {
			m.conn.ResumeRead()
		}
		m.turn()
		m.serveAsNet()
		m.peerReads()
	}
	assert.True(m.t, m.peer.Released(), "the connection ends")
	assert.True(m.t, bytes.HasPrefix(m.sent, m.echoed), "no byte is lost or repeated on the way")
	if !m.peer.Severed() {
		assert.Len(m.t, m.echoed, len(m.sent), "nor at the end")
		assert.Equal(m.t, io.EOF, m.peerSaw)
	}
	m.stepper.Close()
	assert.Zero(m.t, hook.Buffers(m.loop))
	assert.NoError(m.t, m.kernel.Audit())
}

func (m *mover) sometimes(n int) bool { return !m.calm && m.IntN(n) == 0 }
func (m *mover) turn()                { m.stepper.Turn(0) }

// some returns how many of n bytes to deal with.
func (m *mover) some(n int) int {
	if m.sometimes(2) {
		return m.IntN(n + 1)
	}
	return n
}

func (m *mover) peerWrites() {
	if m.sometimes(200) {
		m.peerEnded = true
		m.peer.CloseWrite()
	}
	if !m.peerEnded {
		p := conntest.Noise(len(m.sent), 1+m.IntN(1<<m.IntN(11)))
		m.sent = append(m.sent, p...)
		_, _ = m.peer.Write(p) // A failure shows in Severed.
	}
}

func (m *mover) peerReads() {
	p := make([]byte, 1+m.some(4096))
	n, err := m.peer.Read(p)
	m.echoed = append(m.echoed, p[:n]...)
	if !errors.Is(err, syscall.EAGAIN) {
		m.peerSaw = err
	}
}

func (m *mover) meddle() {
	switch n := m.IntN(8); {
	case n == 0:
		m.loop.Group().Rebuild(reactor.Auto)
	case m.conn == nil:
	case n == 1:
		m.conn.PauseRead()
	case n < 5:
		m.conn.ResumeRead()
	default:
		m.detach(m.conn)
	}
}

// serveAsNet reads some, echoes some, and may give the connection to the loop.
func (m *mover) serveAsNet() {
	if m.nc == nil {
		return
	}
	p := make([]byte, 1+m.some(1024))
	n, readErr := m.nc.Read(p)
	m.buffered = append(m.buffered, p[:n]...)
	n, writeErr := m.nc.Write(m.buffered[:m.some(len(m.buffered))])
	m.buffered = m.buffered[n:]
	failed := func(err error) bool { return err != nil && err != io.EOF && !errors.Is(err, os.ErrDeadlineExceeded) }
	switch {
	case failed(readErr) || failed(writeErr) || readErr == io.EOF && len(m.buffered) == 0 && m.calm:
		assert.NoError(m.t, m.nc.Close())
		m.nc = nil
	case m.sometimes(2):
		m.adopt()
	}
}

func (m *mover) adopt() {
	cfg := reactor.AdoptConfig{Buffered: m.buffered, ConnConfig: reactor.ConnConfig{HighWater: 64 << m.IntN(8)}}
	m.byHandle = m.sometimes(3)
	if m.sometimes(4) {
		cfg.Prefaces = []reactor.Preface{func(c *reactor.Conn, _ []byte) (int, bool) {
			if m.sometimes(3) {
				m.detach(c)
			}
			return 0, true
		}}
	}
	if _, err := m.loop.Adopt(m.nc, m, cfg); err != nil {
		assert.ErrorIs(m.t, err, syscall.EMFILE) // It is still ours, and the echo goes on.
		return
	}
	clear(m.buffered)
	m.nc, m.buffered = nil, nil
	m.moves++
}

func (m *mover) detach(c *reactor.Conn) (begun bool) {
	detached := c.Detach()
	detached.OnComplete(func(nc net.Conn, err error) {
		if err == nil {
			assert.Nil(m.t, m.conn, "OnClose comes first")
			m.nc = nc
			m.moves++
		}
	})
	return !detached.IsDone()
}

func (m *mover) OnOpen(c *reactor.Conn) { m.conn = c }

func (m *mover) OnData(c *reactor.Conn, in []byte) (used int) {
	used = m.some(len(in))
	if !m.byHandle {
		_, _ = c.Write(in[:used])
	} else if errors.Is(c.Handle().TrySend(in[:used]), reactor.ErrUnwritable) {
		used = 0
		c.PauseRead()
	}
	if m.sometimes(8) {
		m.detach(c)
	}
	return used
}

func (m *mover) OnDrain(c *reactor.Conn) {
	if m.sometimes(4) {
		m.detach(c)
	}
}

func (m *mover) OnEOF(c *reactor.Conn, rest []byte) {
	if m.sometimes(4) || !m.detach(c) {
		rest = bytes.Clone(rest)
		_ = c.Handle().Do(func(c *reactor.Conn) { // In order with what the Handle has taken.
			_, _ = c.Write(rest)
			_ = c.Close()
		})
		m.conn, m.calm = nil, true // Nothing may detach it with rest on its way.
	}
}

func (m *mover) OnClose(_ *reactor.Conn, err error) {
	m.conn = nil
	assert.True(m.t, err == nil || errors.Is(err, reactor.ErrDetached) || m.peer.Severed(), "OnClose(%v)", err)
}
