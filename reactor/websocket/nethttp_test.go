package websocket_test

import (
	"crypto/tls"
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/websocket"
	"github.com/ringloop/ringloop/tasks"
)

// opaque is the ResponseWriter of a middleware that hides Hijack, and wrapped that of one that unwraps.
type (
	opaque  struct{ http.ResponseWriter }
	wrapped struct{ http.ResponseWriter }
)

func (w wrapped) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestMiddlewaresFieldsAreInTheResponse(t *testing.T) {
	onEachBackend(t, func(t *testing.T, g *reactor.Group) {
		u := newUpgrader(t, websocket.Config{})
		c := connect(t, serveHTTP(t, listen(t), func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
			w.Header().Set("Connection", "close")
			w.Header().Set("Sec-WebSocket-Extensions", "unspoken")
			h, err := u.UpgradeHTTP(wrapped{w}, r, g.Next(), echo)
			assert.NoError(t, errors.Join(err, h.Send(r.Context(), websocket.Text, []byte("from the handler"))))
		}))
		assert.Equal(t, http.Header{
			"Set-Cookie": {"a=1", "b=2"}, "Upgrade": {"websocket"}, "Connection": {"Upgrade"}, "Sec-Websocket-Accept": {sampleAccept},
		}, c.header)
		c.expect(frame{fin | text, "from the handler"})
	})
}

func TestUpgradeThatCannotWorkIsAnswered(t *testing.T) {
	onEachBackend(t, func(t *testing.T, g *reactor.Group) {
		u, h, errs := newUpgrader(t, websocket.Config{}), newWatcher(), make(chan error, 1)
		expect := func(status int, want error, upgrade func(http.ResponseWriter, *http.Request) (websocket.Handle, error)) {
			t.Helper()
			c := request(t, serveHTTP(t, listen(t), func(w http.ResponseWriter, r *http.Request) {
				_, err := upgrade(w, r)
				errs <- err
			}), handshake())
			assert.Equal(t, status, c.status)
			assert.Empty(t, c.header.Get("Note"))
			assert.ErrorIs(t, testkit.Receive(t, errs), want)
		}
		expect(500, http.ErrNotSupported, func(w http.ResponseWriter, r *http.Request) (websocket.Handle, error) {
			return u.UpgradeHTTP(opaque{w}, r, g.Next(), h)
		})
		expect(500, reactor.ErrConfig, func(w http.ResponseWriter, r *http.Request) (websocket.Handle, error) {
			w.Header().Set("Note", "a\r\nSet-Cookie: b")
			return u.UpgradeHTTP(w, r, g.Next(), h)
		})
		expect(500, reactor.ErrConfig, func(w http.ResponseWriter, r *http.Request) (websocket.Handle, error) {
			return u.UpgradeHTTP(w, r, g.Next(), nil)
		})
		expect(500, reactor.ErrConfig, func(w http.ResponseWriter, r *http.Request) (websocket.Handle, error) {
			return u.UpgradeHTTP(w, r, nil, h)
		})
		require.NoError(t, g.Close())
		expect(503, tasks.ErrShutdown, func(w http.ResponseWriter, r *http.Request) (websocket.Handle, error) {
			return u.UpgradeHTTP(w, r, g.Next(), h)
		})
		assert.Empty(t, h.opened)
	})
}

func TestTLSConnectionMovesOnlyFromAnAdoptableListener(t *testing.T) {
	onEachBackend(t, func(t *testing.T, g *reactor.Group) {
		cfg, handler, early := conntest.SelfSigned(), upgrading(t, g, websocket.Config{}, echo), frame{fin | bin, noise(10_000)}

		conn, err := tls.Dial("tcp", serveHTTP(t, tls.NewListener(reactor.Adoptable(listen(t)), cfg), handler).String(), cfg)
		require.NoError(t, err)
		c := requestOn(t, conn, handshake()+encode(true, early, closeFrame(1000, "")))
		c.expect(early, closeFrame(1000, ""))
		c.expectEOF()

		conn, err = tls.Dial("tcp", serveHTTP(t, tls.NewListener(listen(t), cfg), handler).String(), cfg)
		require.NoError(t, err)
		assert.Equal(t, http.StatusInternalServerError, requestOn(t, conn, handshake()).status)
	})
}
