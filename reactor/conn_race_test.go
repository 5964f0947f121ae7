//go:build race

package reactor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// C2
func TestInputThatIsKeptPastOnDataIsSpoiltInRaceBuilds(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		var kept []byte
		end, peer := r.Pair(conntest.Script{Data: func(c *reactor.Conn, in []byte) int {
			kept = in
			return conntest.Echo(c, in)
		}}, reactor.ConnConfig{})
		peer.Echo("lent")
		end.Do(func(*reactor.Conn) { assert.NotEqual(t, "lent", string(kept)) })
	})
}

// C2
func TestHeldInputIsSpoiltOnceItIsUsed(t *testing.T) {
	var kept []byte
	_, _, peer := simPair(t, conntest.Script{Data: func(_ *reactor.Conn, in []byte) int {
		if len(in) < 4 {
			return 0
		}
		kept = in[:4]
		return 4
	}}, reactor.ConnConfig{})
	peer.Send("le", "nt, ")
	require.Len(t, kept, 4)
	require.NotEqual(t, "lent", string(kept))
}

func TestConnUsedOffItsLoopPanicsAndNamesTheFix(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{Data: conntest.Echo}, reactor.ConnConfig{})
		c := end.Conn
		other := r.Loops()[1]
		if other == c.Loop() {
			other = r.Loops()[0]
		}
		for method, use := range map[string]func(){
			"Write":          func() { _, _ = c.Write(nil) },
			"WriteShared":    func() { _ = c.WriteShared(nil) },
			"SendFile":       func() { c.SendFile(nil, 0, 0) },
			"Sent":           func() { c.Sent() },
			"Writable":       func() { c.Writable() },
			"Queued":         func() { c.Queued() },
			"SetHandler":     func() { c.SetHandler(conntest.Echo) },
			"Need":           func() { c.Need(1) },
			"PauseRead":      c.PauseRead,
			"ResumeRead":     c.ResumeRead,
			"SetTimeouts":    func() { c.SetTimeouts(reactor.Timeouts{}) },
			"AfterFunc":      func() { c.AfterFunc(0, looptest.Nothing) },
			"Context":        func() { c.Context() },
			"StartTLS":       func() { c.StartTLS(nil, nil) },
			"TLS":            func() { c.TLS() },
			"Handle":         func() { c.Handle() },
			"Offload":        func() { reactor.Offload[int](c, nil, nil, nil) },
			"CloseWrite":     func() { _ = c.CloseWrite() },
			"Close":          func() { _ = c.Close() },
			"Unused":         func() { c.Unused() },
			"InputWithdrawn": func() { c.InputWithdrawn() },
			"Mark":           func() { c.Mark() },
			"SetMark":        func() { c.SetMark(1) },
			"CloseWithError": func() { _ = c.CloseWithError(nil) },
			"Abort":          func() { c.Abort(nil) },
		} {
			want := "ringloop: Conn." + method + " called off the connection's loop; use Conn.Handle, or Loop.Execute"
			assert.PanicsWithValue(t, want, use)
			looptest.Run(t, other, func() { assert.PanicsWithValue(t, want, use) })
		}
		require.Equal(t, peer.LocalAddr().String(), c.RemoteAddr().String())
		peer.Echo("unharmed")
	})
}
