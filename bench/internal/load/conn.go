//go:build linux

package load

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// conn is one client. Under churn it outlives its sockets.
type conn struct {
	id     int           // Among all of the Generator's connections.
	index  int32         // Among its worker's.
	sock   *socket       // Nil while there is none.
	stream io.ReadWriter // sock, or TLS over it.

	sent, answered int64           // Requests.
	received       int64           // Bytes.
	sentAt         []time.Duration // Of the requests in flight, by number modulo Pipeline.
}

// connect gives c a socket, which takes writes while it is still connecting.
func (w *worker) connect(c *conn) (err error) {
	c.sock, err = dial(w.addr)
	if err != nil {
		return err
	}
	c.stream = c.sock
	interest := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET, Fd: c.index}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(w.epoll, unix.EPOLL_CTL_ADD, c.sock.fd, &interest))
}

// establish connects c and waits until it is ready for requests.
func (w *worker) establish(c *conn) error {
	if err := w.connect(c); err != nil {
		return err
	}
	if err := c.sock.await(unix.POLLOUT, w.cfg.Timeout); err != nil {
		return fmt.Errorf("connect to %s: %w", w.addr, err)
	}
	if w.cfg.TLS == nil {
		return nil
	}
	client := tls.Client(c.sock, w.cfg.TLS)
	c.stream, c.sock.readTimeout = client, w.cfg.Timeout
	if err := client.Handshake(); err != nil {
		return fmt.Errorf("TLS handshake with %s: %w", w.addr, err)
	}
	c.sock.readTimeout = 0
	return nil
}

func (c *conn) hangUp() {
	if c.sock != nil {
		c.sock.close()
		c.sock = nil
	}
}

// send writes n requests, whose latency counts from since.
func (w *worker) send(c *conn, n int, since time.Duration) error {
	if c.sock == nil {
		if err := w.connect(c); err != nil {
			return err
		}
	}
	offset, size := c.sent*int64(w.cfg.Size), n*w.cfg.Size
	for range n {
		c.sentAt[c.sent%int64(len(c.sentAt))] = since
		c.sent++
	}
	w.inFlight += n
	// In clear, the backlog is a piece of the text: copies would take gigabytes.
	var err error
	switch owed := len(c.sock.backlog); {
	case w.cfg.TLS != nil:
		_, err = c.stream.Write(w.text.at(c.id, offset, size))
	case owed == 0:
		c.sock.backlog, err = c.sock.send(w.text.at(c.id, offset, size))
	default:
		c.sock.backlog = w.text.at(c.id, offset-int64(owed), owed+size)
	}
	if err != nil {
		return c.failed(err)
	}
	return nil
}

// serve does the writing and reading that epoll has found possible on c.
func (w *worker) serve(c *conn, events uint32) error {
	if err := c.sock.handleEvents(events); err != nil {
		return c.failed(err)
	}
	for {
		n, err := c.stream.Read(w.buffer)
		if c.received+int64(n) > c.sent*int64(w.cfg.Size) {
			return c.failed(errors.New("wrong echo: more bytes came back than were sent"))
		}
		if wrong := w.text.check(c.id, c.received, w.buffer[:n]); wrong != nil {
			return c.failed(wrong)
		}
		c.received += int64(n)
		if errors.Is(err, errDrained) {
			return nil
		} else if err != nil {
			return c.failed(err)
		}
	}
}

// collect records the requests on c that have been answered in full, and returns
// how many new ones there is room for.
func (w *worker) collect(c *conn, now time.Duration) (room int) {
	for ; (c.answered+1)*int64(w.cfg.Size) <= c.received; c.answered++ {
		latency := now - c.sentAt[c.answered%int64(len(c.sentAt))]
		_ = w.latency.RecordValue(int64(min(latency, maxLatency))) // In range.
		room++
	}
	w.inFlight -= room
	switch {
	case !w.cfg.Churn:
		return room
	case c.answered < c.sent:
		return 0
	}
	c.hangUp()
	return w.cfg.Pipeline
}

func (c *conn) failed(err error) error {
	if errors.Is(err, io.EOF) {
		err = errors.New("closed by the server")
	}
	return fmt.Errorf("connection %d: %w", c.id+1, err)
}
