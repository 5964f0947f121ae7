//go:build linux

package load

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/bench/internal/cpus"
)

const (
	maxWindow   = 16 << 20 // Bytes in flight on one connection.
	maxInFlight = 1 << 24  // Requests in flight on all connections.
	maxFramed   = 1 << 16  // Requests in flight on one connection, if each has a header.
	maxRate     = 1e9

	// spareDescriptors covers what the load or a server opens besides connections.
	spareDescriptors = 64

	defaultTimeout = 5 * time.Second
)

// Protocol says what the clients ask, and what must come back.
type Protocol int

// The protocols.
const (
	Echo      Protocol = iota // Bytes come back as they were sent.
	HTTP                      // GET is answered with 200 and one page.
	WebSocket                 // Binary messages come back.
	Relay                     // Echo, by way of an Upstream.
	UDP                       // Datagrams come back, or are counted as lost.
	Broadcast                 // What one client sends comes to all. Each delivery counts as a request.
)

// Config describes a load.
type Config struct {
	Protocol Protocol
	Addr     string        // The server's HOST:PORT.
	Conns    int           // Connections open at once.
	Size     int           // Bytes in a request. For HTTP it is those of Body.
	Pipeline int           // Requests in flight on each connection.
	Rate     float64       // Requests a second in all; 0 sends each as soon as there is room.
	Churn    bool          // Replaces each connection once its Pipeline requests are answered.
	TLS      *tls.Config   // Nil for plain TCP.
	Threads  int           // 0 means 1, which is all that Broadcast uses.
	CPUs     cpus.Set      // Where the threads run.
	Timeout  time.Duration // How long the server may be silent; 0 means 5 s.

	// Overtime gives the requests that still wait at the end of a Run at a fixed rate a little
	// longer, and then counts them in the latency. Without it they are only counted as unsent.
	Overtime bool

	Path     string    // For HTTP and WebSocket; "" means "/".
	Body     []byte    // For HTTP. If nil, every body must be like the first.
	Upstream *Upstream // For Relay.
}

// Check returns an error if this process cannot generate the load.
func (c Config) Check() error {
	switch {
	case c.Conns < 1 || c.Size < 1 && c.Protocol != HTTP || c.Pipeline < 1:
		return errors.New("-conns, -size and -pipeline must be at least 1")
	case c.Size > maxWindow/c.Pipeline:
		return fmt.Errorf("-size %d with -pipeline %d is more than %d MiB in flight on a connection", c.Size, c.Pipeline, maxWindow>>20)
	case !(c.Rate >= 0 && c.Rate <= maxRate):
		return fmt.Errorf("-rate must be from 0 to %.0f, not %v", maxRate, c.Rate)
	case c.Churn && c.TLS != nil, c.Protocol != Echo && (c.Churn || c.TLS != nil):
		return errors.New("churn and TLS are each for a plain echo")
	case c.Protocol == UDP && (c.Size < serialSize || c.Size > maxDatagram):
		return fmt.Errorf("a datagram's -size must be from %d, to hold its number, to %d, not %d", serialSize, maxDatagram, c.Size)
	case c.Pipeline > maxFramed && (c.Protocol == HTTP || c.Protocol == WebSocket || c.Protocol == UDP):
		return fmt.Errorf("-pipeline must be at most %d for this workload, not %d", maxFramed, c.Pipeline)
	case c.Path != "" && (c.Path[0] != '/' || strings.ContainsFunc(c.Path, func(r rune) bool { return r <= ' ' || r > '~' })):
		return fmt.Errorf("-path must begin with / and be escaped as in a URL, unlike %q", c.Path)
	case c.Churn && c.Rate > 0 && c.Pipeline > 1:
		return errors.New("churn at a fixed rate needs -pipeline 1")
	case c.Descriptors() > MaxConns():
		return fmt.Errorf("too few file descriptors: %d connections were asked for, and the open-file limit leaves room for %d; raise it (ulimit -n) or lower -conns", c.Conns, MaxConns()/(c.Descriptors()/c.Conns))
	case c.Conns > maxInFlight/c.Pipeline:
		return fmt.Errorf("-conns %d with -pipeline %d is more than %d requests in flight", c.Conns, c.Pipeline, maxInFlight)
	}
	return nil
}

// Descriptors returns how many the connections take, in the load and in the server alike.
func (c Config) Descriptors() int {
	if c.Protocol == Relay {
		return 2 * c.Conns
	}
	return c.Conns
}

// requestsPerSend returns how many requests one message counts as.
func (c Config) requestsPerSend() int64 {
	if c.Protocol == Broadcast {
		return int64(c.Conns)
	}
	return 1
}

// requestHead returns the lines with which an HTTP request begins.
func (c Config) requestHead() string {
	return "GET " + c.Path + " HTTP/1.1\r\nHost: " + c.Addr + "\r\n"
}

// MaxConns returns how many connections the descriptor limit allows this process.
func MaxConns() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // Fails only for an unknown resource.
	return max(int(limit.Cur)-spareDescriptors, 0)
}
