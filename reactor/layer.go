package reactor

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Layer wraps the handlers of a listener or a dial, for metrics, logging or limits. It
// returns a Handler that passes callbacks on to next, most easily by embedding it.
// [Conn.SetHandler] replaces only what is beneath all layers, so a layer sees a connection
// from OnOpen to OnClose.
//
// It is called once for each Listen, Dial or Adopt, so state that they are to share belongs
// outside it. A listener's Handler serves all of its connections on all loops: keep what belongs
// to one connection in a [Key].
//
// A layer may watch, write or close, but passes OnData's input on whole and returns next's
// result. To delay input it uses [Conn.HoldRead], since PauseRead is the handler's. To turn a
// connection away it closes it in OnOpen, and does not pass that on. Nothing beneath the layer
// then hears of the connection. If the layer neither closes nor passes on, the connection is
// closed with an error that says so.
type Layer func(next Handler) Handler

// maxLayers is what Conn.openedLinks can count.
const maxLayers = math.MaxUint8

var errTurnedAway = errors.New("ringloop: a Layer did not pass OnOpen on")

var errHandlerLoop = errors.New("ringloop: SetHandler was given a Layer's next Handler, or one that calls it; use a Key for a layer's state")

// stackLayers returns the outermost Handler, or nil for no layers.
func stackLayers(layers []Layer) (outermost Handler, err error) {
	if len(layers) > maxLayers {
		return nil, fmt.Errorf("there are %d Layers, want at most %d", len(layers), maxLayers)
	}
	for i, layer := range slices.Backward(layers) {
		if layer == nil {
			return nil, fmt.Errorf("the Layer at index %d is nil", i)
		}
		outermost = layer(&link{outermost, uint8(i + 1)})
		if isNil(outermost) {
			return nil, fmt.Errorf("the Layer at index %d returned a nil Handler", i)
		}
	}
	return outermost, nil
}

// link is a Layer's next.
type link struct {
	inner Handler // The next layer's, or nil for the connection's own.
	depth uint8   // From 1, beneath the outermost layer.
}

// enter returns the Handler to call. Conn.leaveHandler must follow.
func (l *link) enter(c *Conn) Handler {
	switch {
	case c.inHandler: // Endless recursion would end the process.
		c.handler = BaseHandler{} // Or OnClose would go the same way.
		panic(errHandlerLoop)
	case c.openedLinks < l.depth:
		return BaseHandler{}
	case l.inner != nil:
		return l.inner
	}
	c.inHandler = true
	return c.handler
}

func (c *Conn) leaveHandler() { c.inHandler = false }

func (l *link) OnOpen(c *Conn) {
	if c.openedLinks < l.depth && !c.own("OnOpen").Ending() {
		c.openedLinks = l.depth
		defer c.leaveHandler()
		l.enter(c).OnOpen(c)
	}
}

func (l *link) OnData(c *Conn, in []byte) int {
	defer c.leaveHandler()
	return l.enter(c).OnData(c, in)
}

func (l *link) OnEOF(c *Conn, rest []byte) {
	defer c.leaveHandler()
	l.enter(c).OnEOF(c, rest)
}

func (l *link) OnDrain(c *Conn) {
	defer c.leaveHandler()
	l.enter(c).OnDrain(c)
}

func (l *link) OnShutdown(c *Conn) {
	defer c.leaveHandler()
	l.enter(c).OnShutdown(c)
}

func (l *link) OnClose(c *Conn, err error) {
	defer c.leaveHandler()
	l.enter(c).OnClose(c, err)
}

// outermost returns the Handler that hears of c first.
func (c *Conn) outermost() Handler {
	if layers := c.origin.hooks.layers; layers != nil {
		return layers
	}
	return c.handler
}

// reachedHandler reports whether every layer has passed OnOpen on.
func (c *Conn) reachedHandler() bool { return int(c.openedLinks) == c.origin.hooks.layerCount }
