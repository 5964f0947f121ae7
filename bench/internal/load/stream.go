//go:build linux

package load

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

// dialect is what one stream says, and what it expects back.
type dialect interface {
	// greet does what comes before the first request. Its reads wait.
	greet(c *stream) error
	// request writes n requests, from the one with number first on.
	request(c *stream, first int64, n int) error
	// check takes in input, and adds to c.received and c.replied.
	check(c *stream, in []byte) error
}

// errReopen is from a dialect whose server has ended the connection in good order.
var errReopen = errors.New("the server wants a new connection")

// stream is a client on TCP, whose replies come in the order of its requests. It can
// outlive its sockets, as it does under churn.
type stream struct {
	place
	dialect dialect
	wire    io.ReadWriter // sock, or TLS over it.

	sent, replied, recorded int64           // Requests.
	received                int64           // Bytes of replies, without their framing.
	sentAt                  []time.Duration // Of the requests in flight, by number modulo Pipeline.
}

func newStream(p place, d dialect) *stream {
	return &stream{place: p, dialect: d, sentAt: make([]time.Duration, p.cfg.Pipeline)}
}

// connect gives c a socket, which takes writes while it is still connecting.
func (c *stream) connect() (err error) {
	c.sock, err = dial(c.addr, unix.SOCK_STREAM)
	if err != nil {
		return err
	}
	c.wire = c.sock
	return c.watch(c.sock.fd, streamEvents, clientSource, c.index)
}

func (c *stream) establish() error {
	if err := c.connect(); err != nil {
		return err
	}
	if err := c.sock.await(unix.POLLOUT, c.cfg.Timeout); err != nil {
		return fmt.Errorf("connect to %s: %w", c.addr, err)
	}
	c.sock.readTimeout = c.cfg.Timeout
	defer func() { c.sock.readTimeout = 0 }()
	if c.cfg.TLS != nil {
		secure := tls.Client(c.sock, c.cfg.TLS)
		c.wire = secure
		if err := secure.Handshake(); err != nil {
			return fmt.Errorf("TLS handshake with %s: %w", c.addr, err)
		}
	}
	return c.failed(c.dialect.greet(c))
}

func (c *stream) send(n int, since time.Duration) error {
	if c.sock == nil {
		if err := c.connect(); err != nil {
			return err
		}
	}
	c.expect(n, since)
	return c.failed(c.dialect.request(c, c.sent-int64(n), n))
}

// expect notes that n more replies are owed.
func (c *stream) expect(n int, since time.Duration) {
	for range n {
		c.sentAt[c.sent%int64(len(c.sentAt))] = since
		c.sent++
	}
	c.inFlight += n
}

func (c *stream) serve(events uint32) (room int, err error) {
	received, replied, backlog := c.received, c.replied, len(c.sock.backlog)
	err = c.transfer(events)
	if errors.Is(err, errReopen) {
		err = c.reopen()
	}
	if err != nil {
		return 0, c.failed(err)
	}
	if c.received > received || c.replied > replied || c.sock != nil && len(c.sock.backlog) < backlog {
		c.lastReplyAt = c.now()
	}
	return c.collect(), nil
}

func (c *stream) transfer(events uint32) error {
	if err := c.sock.handleEvents(events); err != nil {
		return err
	}
	for {
		n, err := c.wire.Read(c.buffer)
		if wrong := c.dialect.check(c, c.buffer[:n]); wrong != nil {
			return wrong
		}
		if errors.Is(err, errDrained) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// reopen sends the unanswered requests again on a new socket.
func (c *stream) reopen() error {
	c.hangUp()
	if c.replied == c.sent {
		return nil
	}
	if err := c.connect(); err != nil {
		return err
	}
	return c.dialect.request(c, c.replied, int(c.sent-c.replied))
}

// collect records the requests that have been answered in full, and returns
// how many new ones there is room for.
func (c *stream) collect() (room int) {
	for ; c.recorded < c.replied; c.recorded++ {
		record(c.latency, c.lastReplyAt-c.sentAt[c.recorded%int64(len(c.sentAt))], 1)
		room++
	}
	c.inFlight -= room
	switch {
	case !c.cfg.Churn:
		return room
	case c.recorded < c.sent:
		return 0
	}
	c.hangUp()
	return c.cfg.Pipeline
}
