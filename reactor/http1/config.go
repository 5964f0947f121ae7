package http1

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"time"

	"github.com/ringloop/ringloop/reactor"
)

const (
	// maxMaxHeader keeps a head that is still arriving well within the default ConnConfig.MaxInput.
	maxMaxHeader = 8 << 20
	noLimit      = math.MaxInt64
)

// Config describes a server. A zero field takes its default. Sizes are in bytes, and a negative
// size or time lifts the limit, except for MaxHeader.
type Config struct {
	// Routes are served on the loop.
	Routes []Route
	// Fallback serves every other request as package net/http does, on a goroutine. If it is
	// nil, those get the 404, 405 or redirect of an [http.ServeMux] that has the Routes.
	Fallback http.Handler
	// ConfigureFallback may adjust the [http.Server] that is made for each connection that needs
	// one, such as its BaseContext, WriteTimeout or HTTP2. It runs on the connection's loop. Its
	// changes to Handler, Protocols, ConnState, MaxHeaderBytes, IdleTimeout and
	// ReadHeaderTimeout have no effect.
	ConfigureFallback func(*http.Server)

	// MaxHeader bounds a request's line and header together, and separately its trailer.
	// The default is 64 KiB, and the most is 8 MiB.
	MaxHeader int
	// MaxBody bounds the body of a request for a Route that has no limit of its own.
	// The default is 4 MiB.
	MaxBody int64
	// MaxFallbackBody bounds the body of any other request. The default is MaxBody.
	MaxFallbackBody int64

	// HeaderTimeout bounds the time from a request's first byte to the end of its header, and
	// the wait for a new connection's first byte. The default is 10 s.
	HeaderTimeout time.Duration
	// IdleTimeout is how long a connection is kept between requests. The default is 2 minutes.
	IdleTimeout time.Duration
	// StallTimeout is how long a client may send none of a body that is due, or take none of a
	// response. The default is 1 minute. Once the connection is closing behind its last response,
	// [reactor.ConnConfig.CloseTimeout] may end the wait sooner.
	StallTimeout time.Duration

	// Logger is told of handlers' mistakes, and of what net/http logs. The default is [slog.Default].
	Logger *slog.Logger
}

// New checks cfg, and returns a handler for any number of listeners. Its errors match
// [reactor.ErrConfig]. It takes charge of each connection's Timeouts, OnIdle and WhenUnwritable.
//
// A TLS client that chooses "h2" from the listener's NextProtos is served by package net/http,
// for the Routes too.
func New(cfg Config) (reactor.Handler, error) {
	s, err := newServer(cfg)
	if err != nil {
		return nil, fmt.Errorf("%w: http1: %w", reactor.ErrConfig, err)
	}
	return s, nil
}

// server is a checked Config, with the defaults filled in. It never changes.
type server struct {
	reactor.BaseHandler

	routes            routes
	fallback          http.Handler
	configureFallback func(*http.Server)

	maxHeader       int
	maxFallbackBody int64

	headerTimeout, idleTimeout, stallTimeout time.Duration // Zero is none.

	logger *slog.Logger
}

func newServer(cfg Config) (*server, error) {
	if cfg.MaxHeader < 0 || cfg.MaxHeader > maxMaxHeader {
		return nil, fmt.Errorf("MaxHeader is %d, want at most %d and not negative", cfg.MaxHeader, maxMaxHeader)
	}
	maxBody := bodyLimit(cfg.MaxBody, 4<<20)
	routes, mux, err := newRoutes(cfg.Routes, maxBody)
	if err != nil {
		return nil, err
	}
	if cfg.Fallback == nil {
		cfg.Fallback = mux
	}
	return &server{
		routes:            routes,
		fallback:          cfg.Fallback,
		configureFallback: cfg.ConfigureFallback,
		maxHeader:         cmp.Or(cfg.MaxHeader, 64<<10),
		maxFallbackBody:   bodyLimit(cfg.MaxFallbackBody, maxBody),
		headerTimeout:     max(cmp.Or(cfg.HeaderTimeout, 10*time.Second), 0),
		idleTimeout:       max(cmp.Or(cfg.IdleTimeout, 2*time.Minute), 0),
		stallTimeout:      max(cmp.Or(cfg.StallTimeout, time.Minute), 0),
		logger:            cmp.Or(cfg.Logger, slog.Default()),
	}, nil
}

func bodyLimit(setting, byDefault int64) int64 {
	if setting < 0 {
		return noLimit
	}
	return cmp.Or(setting, byDefault)
}

// OnOpen gives the connection a handler of its own.
func (s *server) OnOpen(socket *reactor.Conn) {
	if state, ok := socket.TLS(); ok && state.NegotiatedProtocol == "h2" {
		s.serveHTTP2(socket)
		return
	}
	c := &conn{server: s, socket: socket, wire: socket}
	socket.SetHandler(c)
	socket.SetWhenUnwritable(reactor.PauseReading)
	socket.OnIdle(c.onIdle)
	c.await(firstRequest)
}
