package codec

import (
	"fmt"

	"github.com/ringloop/ringloop/reactor"
)

// Handler returns a handler that calls onFrame with each frame, and passes every
// callback but OnData to others. If others is nil, they do what those of
// [reactor.BaseHandler] do.
//
// onFrame runs on the connection's loop, in place of OnData. It may change the
// frame, which is lent only until it returns. If it pauses, closes, sets a handler
// or starts TLS, that takes effect before the next frame.
//
// A stream that breaks the format aborts its connection, and OnClose gets
// [ErrTooLarge] or [ErrNegativeLength]. One that ends inside a frame leaves those
// bytes to OnEOF. An unusable Format or a nil onFrame is reported as a panic of
// each connection that sends anything.
//
// Any number of connections and loops may share the handler. It gives each a copy
// of its own by [reactor.Conn.SetHandler], so add callbacks through others: a
// handler wrapped around this one would be replaced.
func (f Format) Handler(onFrame func(c *reactor.Conn, frame []byte), others reactor.Handler) reactor.Handler {
	if others == nil {
		others = reactor.BaseHandler{}
	}
	return &shared{others, f, onFrame}
}

// shared is the handler of connections that have sent nothing yet.
type shared struct {
	reactor.Handler
	format  Format
	onFrame func(*reactor.Conn, []byte)
}

func (s *shared) OnData(c *reactor.Conn, in []byte) int {
	if err := s.format.Err(); err != nil {
		panic(err)
	}
	if s.onFrame == nil {
		panic(fmt.Errorf("%w: codec: onFrame is nil", reactor.ErrConfig))
	}
	own := &framed{s, Decoder{format: s.format}}
	c.SetHandler(own)
	return own.OnData(c, in)
}

// framed is the handler of one connection.
type framed struct {
	*shared
	decoder Decoder
}

// OnData takes one frame a call, which lets the connection stop between any two.
func (h *framed) OnData(c *reactor.Conn, in []byte) int {
	switch frame, size, err := h.decoder.cut(in); {
	case err != nil:
		c.Abort(err)
	case size > len(in):
		c.Need(size)
	default:
		h.onFrame(c, frame)
		return size
	}
	return 0
}
