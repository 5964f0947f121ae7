package reactor_test

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// unaccounted returns how many accepted connections are neither open nor closed.
func unaccounted(s reactor.ListenerStats) int {
	c := s.Closed
	closed := c.Orderly + c.Shutdown + c.Detached + c.BufferBudget + c.Panic + c.Preface + c.Handshake + c.Limit + c.Timeout + c.Network + c.Other
	return int(s.Accepted-closed) - s.Open
}

// C36
func TestEachEndingIsCountedOnceUnderItsCause(t *testing.T) {
	type counts = reactor.CloseCounts
	hangUp, wait := (*conntest.Peer).Hangup, func(*conntest.Peer) {}
	send := func(p *conntest.Peer) { p.Send("no TLS record") }
	abort := func(err error) conntest.Script { return conntest.Script{Open: func(c *reactor.Conn) { c.Abort(err) }} }
	preface := func(fn func(*reactor.Conn)) reactor.ConnConfig {
		return reactor.ConnConfig{Prefaces: []reactor.Preface{func(c *reactor.Conn, _ []byte) (int, bool) { fn(c); return 0, false }}}
	}
	cfg := conntest.SelfSigned()
	secure := reactor.ConnConfig{TLS: cfg}
	afterHandshake := func(raw string) func(*conntest.Peer) {
		return func(p *conntest.Peer) {
			if assert.NoError(t, tls.Client(p, cfg).Handshake()) {
				p.Send(raw)
			}
		}
	}
	cases := map[string]struct {
		script conntest.Script
		cfg    reactor.ConnConfig
		peer   func(*conntest.Peer)
		want   counts
	}{
		"hang-up":          {peer: hangUp, want: counts{Orderly: 1}},
		"preface closes":   {cfg: preface(func(c *reactor.Conn) { _ = c.Close() }), peer: hangUp, want: counts{Orderly: 1}},
		"budget":           {script: abort(reactor.ErrBufferBudget), peer: wait, want: counts{BufferBudget: 1}},
		"panic":            {script: conntest.Script{Open: func(*reactor.Conn) { panic("oops") }}, peer: wait, want: counts{Panic: 1}},
		"preface panics":   {cfg: preface(func(*reactor.Conn) { panic("oops") }), peer: wait, want: counts{Panic: 1}},
		"preface cut":      {cfg: oneBytePreface, peer: hangUp, want: counts{Preface: 1}},
		"no TLS":           {cfg: secure, peer: send, want: counts{Handshake: 1}},
		"slow handshake":   {cfg: reactor.ConnConfig{TLS: cfg, HandshakeTimeout: time.Millisecond}, peer: wait, want: counts{Handshake: 1}},
		"too much input":   {script: conntest.Script{Data: useNothing}, cfg: reactor.ConnConfig{MaxInput: 4}, peer: send, want: counts{Limit: 1}},
		"idle":             {cfg: reactor.ConnConfig{Timeouts: reactor.Timeouts{Idle: time.Millisecond}}, peer: wait, want: counts{Timeout: 1}},
		"reset":            {peer: (*conntest.Peer).Reset, want: counts{Network: 1}},
		"half a message":   {script: conntest.Script{Data: useNothing}, peer: func(p *conntest.Peer) { send(p); hangUp(p) }, want: counts{Network: 1}},
		"damaged record":   {cfg: secure, peer: afterHandshake("\x17\x03\x03\x00\x01x"), want: counts{Network: 1}},
		"not a record":     {cfg: secure, peer: afterHandshake("\x17\x09\x09\x00\x01x"), want: counts{Network: 1}},
		"Abort":            {script: abort(nil), peer: wait, want: counts{Other: 1}},
		"the user's cause": {script: abort(errTestCause), peer: wait, want: counts{Other: 1}},
	}
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		for name, c := range cases {
			ln := r.Serve(conntest.Record(t, c.script), reactor.ListenConfig{ConnConfig: c.cfg})
			// A reset can overtake the end of the dial, and then there is nothing left to do.
			if nc, err := net.Dial("tcp", ln.Addr().String()); err == nil {
				awaitAccepted(t, ln, 1)
				c.peer(conntest.NewPeer(t, nc))
			}
			require.NoError(t, ln.Close())
			looptest.Value(t, ln.Drained())
			assert.Equal(t, reactor.ListenerStats{Accepted: 1, Closed: c.want}, ln.Stats(), name)
		}
		r.Reports.Take()
	})
}

// C36
func TestErrorThatPanicsWhenCountedStillReachesOnClose(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		h := conntest.Record(t, conntest.Script{})
		ln := r.Serve(h, reactor.ListenConfig{})
		ends, _ := openMany(t, ln, h, 1)
		ends[0].Do(func(c *reactor.Conn) { c.Abort((*net.OpError)(nil)) })
		_, same := errors.AsType[*net.OpError](ends[0].Err())
		require.True(t, same)
		require.Equal(t, reactor.ListenerStats{Accepted: 1, Closed: reactor.CloseCounts{Other: 1}}, ln.Stats())
		require.ErrorIs(t, r.Reports.Await(t, 1)[0], tasks.ErrPanic)
	})
}

// C36
func TestListenerStatsAddUpWhilePeersComeAndGo(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, r *conntest.Rig) {
		const clients, visits = 4, 50
		ln := r.Serve(conntest.Echo, reactor.ListenConfig{})
		together(t, clients, func(int) error {
			for range visits {
				nc, err := net.Dial("tcp", ln.Addr().String())
				if err != nil {
					return err
				}
				assert.Zero(t, unaccounted(ln.Stats()))
				assert.NoError(t, nc.Close())
			}
			return nil
		})
		testkit.Eventually(t, "all have ended", func() bool { return ln.Stats().Closed.Orderly == clients*visits })

		for _, l := range r.Loops() {
			looptest.Block(t, l)
		}
		encoded, err := json.Marshal(ln.Stats())
		require.NoError(t, err)
		require.JSONEq(t, `{"Accepted": 200, "Open": 0, "Closed": {"Orderly": 200, "Shutdown": 0, "Detached": 0, "BufferBudget": 0,
			"Panic": 0, "Preface": 0, "Handshake": 0, "Limit": 0, "Timeout": 0, "Network": 0, "Other": 0}}`, string(encoded))
	})
}
