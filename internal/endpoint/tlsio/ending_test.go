package tlsio_test

import (
	"crypto/tls"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// C28
func TestLastWordsComeAheadOfAFailedWrite(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		for _, notifies := range []bool{false, true} {
			end, peer := r.pair(conntest.Script{EOF: conntest.StayOpen}, defaults)
			raw := conntest.NewPeer(t, r.wire.Conn)
			end.Do(func(c *reactor.Conn) {
				if peer.Send("too large"); notifies {
					peer.CloseWrite()
				}
				raw.Reset()
				assert.NoError(t, c.WriteShared(conntest.Noise(0, 1<<20)))
			})
			assert.Error(t, end.Err())
			assert.Equal(t, "too large", string(end.Input()))
			assert.Equal(t, notifies, end.Events()[2] == "eof")
		}
	})
}

// C28: in TLS 1.3 a client is writing by the time that the server refuses it.
func TestAlertIsTheCauseThoughAWriteFailedFirst(t *testing.T) {
	asServer(t, func(t *testing.T, r *rig) {
		r.dials, r.server.ClientAuth = true, tls.RequireAnyClientCert
		h := conntest.Record(t, conntest.Script{})
		raw, _ := r.connect(h, defaults)
		server := r.secure(raw.Conn)
		flights := 0
		r.wire.Conn = afterWrite{raw.Conn, func() {
			if flights++; flights == 1 {
				r.wire.corked = true
			}
		}}
		require.Error(t, server.Handshake())
		end := h.Next()
		end.Do(func(c *reactor.Conn) {
			assert.NoError(t, r.wire.flush())
			raw.Reset()
			assert.NoError(t, c.WriteShared(conntest.Noise(0, 1<<20)))
		})
		assert.ErrorContains(t, end.Err(), "certificate required")
	})
}

// C28
func TestRecordsAheadOfADamagedOneAreDelivered(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		var lines looptest.Log[string]
		end, peer := r.pair(conntest.Script{Data: func(_ *reactor.Conn, in []byte) int {
			if in[len(in)-1] != '\n' {
				return 0
			}
			lines.Add(string(in))
			return len(in)
		}}, defaults)
		r.wire.corked = true
		peer.Send("in two ")
		peer.Send("records\n")
		peer.Send("damaged\n")
		r.wire.held.Bytes()[r.wire.held.Len()-1] ^= 1
		require.NoError(t, r.wire.flush())
		assert.ErrorContains(t, end.Err(), "bad record MAC")
		assert.Equal(t, []string{"in two records\n"}, lines.Take())
	})
}

// C18, C26
func TestCloseDoesNotWaitForAHandshakeThatNoOutputNeeds(t *testing.T) {
	for _, sends := range []string{"", halfHello} {
		t.Run(fmt.Sprint(len(sends)), func(t *testing.T) {
			asServer(t, func(t *testing.T, r *rig) {
				end, peer := r.plainPair(conntest.Script{Open: func(c *reactor.Conn) {
					_, _ = c.Write([]byte("go ahead"))
					c.StartTLS(r.server, func() { t.Error("the handshake succeeded") })
				}}, reactor.ConnConfig{HandshakeTimeout: time.Hour})
				peer.Expect("go ahead")
				peer.Send(sends)
				r.awaitHandshakes(min(len(sends), 1))
				terminated := r.Shutdown(0, time.Hour)
				peer.ExpectEOF()
				peer.Hangup()
				looptest.Value(t, terminated)
				assert.NoError(t, end.Err())
			})
		})
	}
}

// C25
func TestHandshakeTimeoutStandsStillWhileTheLoopIsStalled(t *testing.T) {
	s, h := looptest.NewSim(t, reactor.Config{}), conntest.Record(t, conntest.Script{})
	fd, peer := s.Kernel.Pair()
	_, err := hook.Attach(s.Loop, hook.Socket{FD: fd, Handler: h, Config: defaults}, false)
	require.NoError(t, err)
	end := h.Next()
	end.Conn.StartTLS(newRig(t, nil, 0).server, nil)
	s.AfterFunc(time.Second, func() { s.Kernel.Advance(time.Hour) })
	s.Until(peer.Released)
	require.ErrorIs(t, end.Err(), os.ErrDeadlineExceeded)
	require.InDelta(t, (time.Hour + 10*time.Second).Seconds(), s.Elapsed().Seconds(), 1)
}
