package tlsio_test

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
)

const command = "STARTTLS\n"

// upgrading answers the command in clear, upgrades, and from then on echoes.
func (r *rig) upgrading(answer []byte) conntest.Script {
	return conntest.Script{Data: func(c *reactor.Conn, in []byte) int {
		if _, secure := c.TLS(); secure {
			return conntest.Echo(c, in)
		}
		if !assert.True(r.t, bytes.HasPrefix(in, []byte(command)), "in clear: %q", in) {
			return len(in)
		}
		must(c.Write(answer))
		c.StartTLS(r.ours(), func() { must(c.Write([]byte("then;"))) })
		must(c.Write([]byte("queued;")))
		return len(command)
	}}
}

// C26
func TestStartTLSSplitsOutputAtTheCall(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		answer := conntest.Noise(7, 1<<20)
		end, raw := r.plainPair(r.upgrading(answer), narrow)
		raw.Send(command)
		raw.ExpectBytes(answer)
		peer := conntest.NewPeer(t, r.secure(raw.Conn))
		peer.Send("secret")
		peer.Expect("queued;then;secret")
		peer.Hangup()
		assert.NoError(t, end.Err())
	})
}

// C26
func TestHelloPipelinedBehindTheCommandFeedsTheHandshake(t *testing.T) {
	asServer(t, func(t *testing.T, r *rig) {
		_, raw := r.plainPair(r.upgrading(nil), defaults)
		c := r.secure(raw.Conn)
		r.wire.held.WriteString(command)
		conntest.NewPeer(t, c).Expect("queued;then;")
	})
}

// C26
func TestPlaintextInjectedBehindTheCommandNeverReachesTheHandler(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		end, raw := r.plainPair(r.upgrading(nil), defaults)
		raw.Send(command + "DELETE everything\n")
		assert.ErrorIs(t, end.Err(), reactor.ErrHandshake)
		assert.ErrorContains(t, end.Err(), "does not look like a TLS handshake")
		var output bytes.Buffer
		_, _ = output.ReadFrom(raw)
		assert.NotContains(t, output.String(), "queued")
	})
}

// C26
func TestCloseDuringStartTLSStillSendsWhatWasWritten(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		end, raw := r.plainPair(conntest.Script{Open: func(c *reactor.Conn) {
			c.StartTLS(r.ours(), func() { t.Error("then was called after Close") })
			must(c.Write([]byte("last words")))
			assert.NoError(t, c.Close())
		}}, defaults)
		peer := conntest.NewPeer(t, r.secure(raw.Conn))
		peer.Expect("last words")
		peer.ExpectEOF()
		peer.Hangup()
		assert.NoError(t, end.Err())
	})
}

// C14, C26
func TestPipelinedHelloSurvivesACloseBehindStartTLS(t *testing.T) {
	asServer(t, func(t *testing.T, r *rig) {
		_, raw := r.plainPair(conntest.Script{Data: func(c *reactor.Conn, _ []byte) int {
			c.StartTLS(r.server, nil)
			must(c.Write([]byte("last words")))
			assert.NoError(t, c.Close())
			return len(command)
		}}, defaults)
		c := r.secure(raw.Conn)
		r.wire.held.WriteString(command)
		conntest.NewPeer(t, c).Expect("last words")
	})
}

// C26
func TestStartTLSFailuresGoToOnClose(t *testing.T) {
	asServer(t, func(t *testing.T, r *rig) {
		end, raw := r.plainPair(r.upgrading(nil), reactor.ConnConfig{HandshakeTimeout: 20 * time.Millisecond})
		raw.Send(command)
		assert.ErrorIs(t, end.Err(), os.ErrDeadlineExceeded)

		end, _ = r.pair(conntest.Script{}, defaults)
		end.Do(func(c *reactor.Conn) { c.StartTLS(r.server, nil) })
		require.ErrorContains(t, end.Err(), "in clear")
		assert.Equal(t, end.Err(), r.report())
	})
}

// C26
func TestFailedStartTLSResetsAPeerThatLacksSomeClearOutput(t *testing.T) {
	asServer(t, func(t *testing.T, r *rig) {
		end, raw := r.plainPair(r.upgrading(conntest.Noise(8, 16<<20)), narrow)
		raw.Send(command + "nonsense")
		assert.ErrorIs(t, end.Err(), reactor.ErrHandshake)
		raw.ExpectReset()
	})
}

// C26
func TestStartTLSForgetsTheMark(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig) {
		end, _ := r.plainPair(conntest.Script{}, defaults)
		end.Do(func(c *reactor.Conn) {
			c.SetMark(3)
			c.StartTLS(r.ours(), nil)
			assert.Zero(t, c.Mark())
			c.Abort(nil)
		})
	})
}
