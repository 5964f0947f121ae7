package websocket_test

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/http1"
	"github.com/ringloop/ringloop/reactor/netconn"
	"github.com/ringloop/ringloop/reactor/websocket"
)

// onEachServer runs test for each way to a WebSocket. start serves h, and returns the address.
func onEachServer(t *testing.T, test func(t *testing.T, start starter)) {
	onEachBackend(t, func(t *testing.T, g *reactor.Group) {
		onHTTP1 := func(t *testing.T, cfg http1.Config) net.Addr {
			ln, err := g.Listen("tcp", "127.0.0.1:0", newHTTP1(t, cfg), reactor.ListenConfig{})
			require.NoError(t, err)
			return ln.Addr()
		}
		t.Run("route", func(t *testing.T) {
			test(t, func(cfg websocket.Config, h websocket.Handler) net.Addr {
				u := newUpgrader(t, cfg)
				return onHTTP1(t, routeTo(func(w http1.Response, r *http1.Request) { _ = u.Upgrade(w, r, h) }))
			})
		})
		t.Run("fallback", func(t *testing.T) {
			test(t, func(cfg websocket.Config, h websocket.Handler) net.Addr {
				return onHTTP1(t, http1.Config{Fallback: upgrading(t, g, cfg, h)})
			})
		})
		t.Run("net", func(t *testing.T) {
			test(t, func(cfg websocket.Config, h websocket.Handler) net.Addr { return serve(t, g, cfg, h) })
		})
		t.Run("netconn", func(t *testing.T) {
			test(t, func(cfg websocket.Config, h websocket.Handler) net.Addr {
				ln, err := netconn.Listen(g, "tcp", "127.0.0.1:0", reactor.ListenConfig{})
				require.NoError(t, err)
				return serveHTTP(t, ln, upgrading(t, g, cfg, h))
			})
		})
	})
}

type starter func(websocket.Config, websocket.Handler) net.Addr

func changed(old, replacement string) string {
	return strings.Replace(handshake(), old, replacement, 1)
}

func TestHandshakesOfRealClientsAreAccepted(t *testing.T) {
	onEachServer(t, func(t *testing.T, start starter) {
		addr := start(websocket.Config{}, echo)
		for name, wire := range map[string]string{
			"plain":        handshake(),
			"Firefox":      changed("Connection: Upgrade", "Connection: keep-alive, Upgrade"),
			"two fields":   changed("Connection: Upgrade", "Connection: keep-alive\r\nconnection: upgrade"),
			"another case": changed("Upgrade: websocket", "UPGRADE: WebSocket"),
			"no body":      handshake("Content-Length: 0"),
			"unmet offers": handshake(offerDeflate, "Sec-WebSocket-Protocol: chat"),
		} {
			c := request(t, addr, wire)
			require.Equal(t, http.StatusSwitchingProtocols, c.status, name)
			c.header.Del("Date")
			assert.Equal(t, http.Header{"Upgrade": {"websocket"}, "Connection": {"Upgrade"}, "Sec-Websocket-Accept": {sampleAccept}}, c.header, name)
			c.send(frame{fin | text, name})
			c.expect(frame{fin | text, name})
		}
	})
}

func TestBadHandshakesAreRefused(t *testing.T) {
	onEachServer(t, func(t *testing.T, start starter) {
		w := newWatcher()
		addr := start(websocket.Config{}, w)
		for wire, want := range map[string]int{
			changed("GET", "POST"):                                              http.StatusMethodNotAllowed,
			changed("HTTP/1.1", "HTTP/1.0"):                                     http.StatusBadRequest,
			changed("Upgrade: websocket", "Upgrade: h2c"):                       http.StatusBadRequest,
			changed("Upgrade: websocket", "Upgrade: websoc\u212Aet"):            http.StatusBadRequest,
			changed("Connection: Upgrade", "Connection: upgrades"):              http.StatusBadRequest,
			changed("Sec-WebSocket-Key", "Key"):                                 http.StatusBadRequest,
			changed(sampleKey, "c2hvcnQ="):                                      http.StatusBadRequest,
			changed(sampleKey, strings.Repeat("A", 24)):                         http.StatusBadRequest,
			changed(sampleKey, strings.Repeat("!", 22)+"=="):                    http.StatusBadRequest,
			handshake("Sec-WebSocket-Key: " + sampleKey):                        http.StatusBadRequest,
			handshake("Content-Length: 1") + "x":                                http.StatusBadRequest,
			handshake("Transfer-Encoding: chunked") + "0\r\n\r\n":               http.StatusBadRequest,
			handshake("Origin: http://evil.test", "Origin: http://example.com"): http.StatusBadRequest,
		} {
			assert.Equal(t, want, request(t, addr, wire).status, wire)
		}
		c := request(t, addr, changed("Version: 13", "Version: 8"))
		assert.Equal(t, http.StatusUpgradeRequired, c.status)
		assert.Equal(t, "13", c.header.Get("Sec-WebSocket-Version"))
		assert.Empty(t, w.opened)
	})
}

func TestOnlyTheSameOriginPassesUnlessAllowed(t *testing.T) {
	onEachServer(t, func(t *testing.T, start starter) {
		strict := start(websocket.Config{}, echo)
		friendly := start(websocket.Config{AllowOrigin: func(origin string) bool { return origin == "https://friend.test" }}, echo)
		passes := func(addr net.Addr, origin string) bool {
			status := request(t, addr, handshake("Origin: "+origin)).status
			require.Contains(t, []int{http.StatusSwitchingProtocols, http.StatusForbidden}, status)
			return status == http.StatusSwitchingProtocols
		}
		for origin, want := range map[string]bool{
			"http://example.com": true, "https://EXAMPLE.com": true, "https://example.com:443": true,
			"http://example.com:443": false, "http://example.com:8080": false, "http://example.com.evil.test": false,
			"http://evil.test/example.com": false, "http://example.com@evil.test": false, "example.com": false, "null": false, "": false,
		} {
			assert.Equal(t, want, passes(strict, origin), origin)
			assert.Equal(t, want, passes(friendly, origin), origin)
		}
		assert.False(t, passes(strict, "https://friend.test"))
		assert.True(t, passes(friendly, "https://friend.test"))
	})
}

func TestServersBestSubprotocolIsChosen(t *testing.T) {
	onEachServer(t, func(t *testing.T, start starter) {
		addr := start(websocket.Config{Subprotocols: []string{"v2", "v1"}}, websocket.HandlerFunc(func(c *websocket.Conn, k websocket.Kind, _ []byte) {
			_ = c.Write(k, []byte(c.Subprotocol()))
		}))
		for offers, want := range map[string]string{"v1, v2": "v2", "v3 ,v1": "v1", "v1\r\nSec-WebSocket-Protocol: v2": "v2", "V1": "", ",": ""} {
			c := connect(t, addr, "Sec-WebSocket-Protocol: "+offers)
			assert.Equal(t, want, c.header.Get("Sec-WebSocket-Protocol"), offers)
			c.send(frame{fin | text, ""})
			c.expect(frame{fin | text, want})
		}
	})
}

const agreedDeflate = "permessage-deflate; server_no_context_takeover; client_no_context_takeover"

func TestFirstOfferOfCompressionThatCanBeMetIsTaken(t *testing.T) {
	onEachServer(t, func(t *testing.T, start starter) {
		addr := start(compressing, echo)
		for offers, want := range map[string]string{
			"permessage-deflate": agreedDeflate,
			`permessage-deflate;client_max_window_bits="10";server_no_context_takeover`: agreedDeflate,
			"x-webkit-deflate-frame, permessage-deflate; client_max_window_bits":        agreedDeflate,
			"permessage-deflate; server_max_window_bits=10, permessage-deflate":         agreedDeflate,
			"permessage-deflate; server_max_window_bits=15":                             agreedDeflate + "; server_max_window_bits=15",

			"permessage-deflate; server_max_window_bits=10":                              "",
			"permessage-deflate; server_max_window_bits":                                 "",
			"permessage-deflate; client_max_window_bits=16":                              "",
			"permessage-deflate; client_max_window_bits=09":                              "",
			"permessage-deflate; client_no_context_takeover=1":                           "",
			"permessage-deflate; server_no_context_takeover; server_no_context_takeover": "",
			"permessage-deflate; unknown":                                                "",
			`other; note="a\", permessage-deflate, b"`:                                   "",
		} {
			c := connect(t, addr, "Sec-WebSocket-Extensions: "+offers)
			assert.Equal(t, want, c.header.Get("Sec-WebSocket-Extensions"), offers)
			c.send(frame{fin | text, prose(1000)})
			assert.Equal(t, want != "", c.next().first&rsv1 != 0, offers)
		}
	})
}

// greeter writes in OnOpen, and then echoes.
type greeter struct{ websocket.HandlerFunc }

func (greeter) OnOpen(c *websocket.Conn) { _ = c.Write(websocket.Text, []byte("welcome")) }

func TestFramesBehindTheRequestAreDeliveredOnceAfterOnOpen(t *testing.T) {
	onEachServer(t, func(t *testing.T, start starter) {
		early := []frame{{fin | text, "first"}, {fin | bin, noise(20_000)}}
		c := request(t, start(websocket.Config{}, greeter{echo}), handshake()+encode(true, early...))
		c.send(closeFrame(1000, ""))
		c.expect(frame{fin | text, "welcome"}, early[0], early[1], closeFrame(1000, ""))
		c.expectEOF()
	})
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, cfg := range []websocket.Config{
		{MaxMessage: -1}, {CloseTimeout: -1}, {Subprotocols: []string{""}}, {Subprotocols: []string{"a, b"}}, {Subprotocols: []string{"a\r\nX: y"}},
		{Conn: reactor.ConnConfig{TLS: conntest.SelfSigned()}}, {Conn: reactor.ConnConfig{Prefaces: make([]reactor.Preface, 1)}},
	} {
		_, err := websocket.NewUpgrader(cfg)
		assert.ErrorIs(t, err, reactor.ErrConfig, "%+v", cfg)
	}
}
