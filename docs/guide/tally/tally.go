package main

import (
	"log"
	"strconv"
	"time"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
)

var lines = codec.Lines(1024)

// server is shared by all connections, on all loops.
type server struct{ reactor.BaseHandler }

func (server) OnOpen(c *reactor.Conn) {
	t := new(tally)
	c.SetHandler(lines.Handler(t.onLine, t))
	c.SetTimeouts(reactor.Timeouts{Idle: time.Minute})
}

// tally belongs to one connection.
type tally struct {
	reactor.BaseHandler
	total int64
}

func (t *tally) onLine(c *reactor.Conn, line []byte) {
	n, err := strconv.ParseInt(string(line), 10, 32)
	if err != nil {
		_ = lines.Write(c, []byte("not a number"))
		return
	}
	t.total += n
	_ = lines.Write(c, strconv.AppendInt(nil, t.total, 10))
}

func (t *tally) OnClose(c *reactor.Conn, err error) {
	if err != nil {
		log.Printf("%v: %v", c.RemoteAddr(), err)
	}
}
