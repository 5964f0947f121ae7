package main

import (
	"errors"
	"log/slog"
	"os"

	"github.com/ringloop/ringloop/reactor"
)

// server is the listener's handler, which all loops share.
type server struct {
	reactor.BaseHandler
	store  *store
	broker *broker
}

// newServer returns a server whose expired keys are freed on sweeper.
func newServer(sweeper *reactor.Loop, maxMemory int) *server {
	return &server{store: newStore(sweeper, maxMemory), broker: newBroker()}
}

func (s *server) OnOpen(c *reactor.Conn) {
	c.SetHandler(&client{server: s, parser: newParser(), reply: replier{conn: c}})
}

// client is the handler of one connection, and belongs to its loop.
type client struct {
	*server
	parser       parser
	reply        replier
	channels     map[string]bool // Nil until the first SUBSCRIBE.
	channelsCost int
	held         heldReplies
}

// OnData answers one request. The connection calls it again for the rest of a
// pipeline, and holds off while the client is behind with its replies.
func (cl *client) OnData(c *reactor.Conn, in []byte) int {
	used, err := cl.parser.parse(in)
	c.CatchUp() // A reply must not overtake a message that was published before it.
	switch args := cl.parser.args; {
	case err != nil && cl.held.any():
		used = cl.postpone()
	case err != nil:
		cl.reply.failure("ERR Protocol error: " + err.Error())
		_ = cl.hangUp(nil)
	case used > 0 && len(args) > 0:
		if !cl.execute(args[0], args[1:]) {
			used = cl.postpone()
		}
	}
	cl.parser.release()
	return used
}

func (cl *client) OnEOF(c *reactor.Conn, rest []byte) {
	cl.leave()
	if !cl.closeAfterHeld() {
		cl.BaseHandler.OnEOF(c, rest)
	}
}

func (cl *client) OnDrain(c *reactor.Conn) {
	if cl.held.any() && !cl.held.waiting {
		cl.release(c)
	}
}

func (cl *client) OnShutdown(c *reactor.Conn) {
	cl.leave()
	if !cl.closeAfterHeld() {
		cl.BaseHandler.OnShutdown(c)
	}
}

func (cl *client) OnClose(c *reactor.Conn, err error) {
	cl.leave()
	if cl.held.waiting {
		cl.store.log.forget(c.Handle())
	}
	if errors.Is(err, reactor.ErrOutputFull) || errors.Is(err, os.ErrDeadlineExceeded) {
		slog.Warn("dropped a client", "addr", c.RemoteAddr(), "cause", err)
	}
}

// leave ends the subscriptions, and sends the messages that are owed.
func (cl *client) leave() {
	if cl.channels != nil {
		cl.reply.conn.UnsubscribeAll()
		cl.broker.prune(cl.channels)
	}
}
