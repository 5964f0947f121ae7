package websocket

// Handler is told what happens on a WebSocket. Embed [BaseHandler] for the defaults, or use
// [HandlerFunc] for OnMessage alone.
//
// Its methods run on the connection's loop, one at a time, and must not block. They never nest,
// and a panic aborts that connection alone. Connections may share a Handler, even across loops,
// or each may be given its own, with its state.
type Handler interface {
	// OnOpen comes first, once the handshake is done.
	OnOpen(c *Conn)

	// OnMessage gives a whole message, inflated if it was compressed. Text is valid UTF-8.
	// The handler may change p, but it is lent only until OnMessage returns.
	OnMessage(c *Conn, k Kind, p []byte)

	// OnDrain tells that the connection has become writable again, or has room for a
	// Handle that it refused.
	OnDrain(c *Conn)

	// OnShutdown tells that the loop is shutting down, or that the listener is draining.
	// The handler should close when it is ready, or the timeout will abort the connection.
	OnShutdown(c *Conn)

	// OnClose comes last, once the socket is closed. err is nil only if the peer sent a close
	// frame, and was sent ours or left without waiting for it. [Conn.PeerStatus] has the code.
	OnClose(c *Conn, err error)
}

// BaseHandler has the default for each method of [Handler].
type BaseHandler struct{}

// OnOpen does nothing.
func (BaseHandler) OnOpen(*Conn) {}

// OnMessage discards the message.
func (BaseHandler) OnMessage(*Conn, Kind, []byte) {}

// OnDrain does nothing.
func (BaseHandler) OnDrain(*Conn) {}

// OnShutdown closes the connection with [GoingAway].
func (BaseHandler) OnShutdown(c *Conn) { _ = c.Close(GoingAway, "") }

// OnClose does nothing.
func (BaseHandler) OnClose(*Conn, error) {}

// HandlerFunc is a [Handler] whose OnMessage is the function itself.
type HandlerFunc func(c *Conn, k Kind, p []byte)

// OnMessage calls f.
func (f HandlerFunc) OnMessage(c *Conn, k Kind, p []byte) { f(c, k, p) }

// OnOpen is that of [BaseHandler].
func (HandlerFunc) OnOpen(*Conn) {}

// OnDrain is that of [BaseHandler].
func (HandlerFunc) OnDrain(*Conn) {}

// OnShutdown is that of [BaseHandler].
func (HandlerFunc) OnShutdown(c *Conn) { BaseHandler{}.OnShutdown(c) }

// OnClose is that of [BaseHandler].
func (HandlerFunc) OnClose(*Conn, error) {}

var errNilHandler = badSetting("the Handler is nil")

func isNil(h Handler) bool {
	f, isFunc := h.(HandlerFunc)
	return h == nil || isFunc && f == nil
}
