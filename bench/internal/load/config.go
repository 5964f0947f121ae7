//go:build linux

package load

import (
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/bench/internal/cpus"
)

const (
	maxWindow   = 16 << 20 // Bytes in flight on one connection.
	maxInFlight = 1 << 24  // Requests in flight on all connections.
	maxRate     = 1e9

	// spareDescriptors covers what the load or a server opens besides connections.
	spareDescriptors = 64

	defaultTimeout = 5 * time.Second
)

// Config describes a load.
type Config struct {
	Addr     string        // The server's HOST:PORT.
	Conns    int           // Connections open at once.
	Size     int           // Bytes in a request.
	Pipeline int           // Requests in flight on each connection.
	Rate     float64       // Requests a second in all; 0 sends each as soon as there is room.
	Churn    bool          // Replaces each connection once its Pipeline requests are answered.
	TLS      *tls.Config   // Nil for plain TCP.
	Threads  int           // 0 means 1.
	CPUs     cpus.Set      // Where the threads run.
	Timeout  time.Duration // How long the server may be silent; 0 means 5 s.
}

// Check returns an error if this process cannot generate the load.
func (c Config) Check() error {
	switch {
	case c.Conns < 1 || c.Size < 1 || c.Pipeline < 1:
		return errors.New("-conns, -size and -pipeline must be at least 1")
	case c.Size > maxWindow/c.Pipeline:
		return fmt.Errorf("-size %d with -pipeline %d is more than %d MiB in flight on a connection", c.Size, c.Pipeline, maxWindow>>20)
	case !(c.Rate >= 0 && c.Rate <= maxRate):
		return fmt.Errorf("-rate must be from 0 to %.0f, not %v", maxRate, c.Rate)
	case c.Churn && c.TLS != nil:
		return errors.New("churn cannot be combined with TLS")
	case c.Churn && c.Rate > 0 && c.Pipeline > 1:
		return errors.New("churn at a fixed rate needs -pipeline 1")
	case c.Conns > MaxConns():
		return fmt.Errorf("too few file descriptors: %d connections were asked for, and the open-file limit leaves room for %d; raise it (ulimit -n) or lower -conns", c.Conns, MaxConns())
	case c.Conns > maxInFlight/c.Pipeline:
		return fmt.Errorf("-conns %d with -pipeline %d is more than %d requests in flight", c.Conns, c.Pipeline, maxInFlight)
	}
	return nil
}

// MaxConns returns how many connections the descriptor limit allows this process.
func MaxConns() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // Fails only for an unknown resource.
	return max(int(limit.Cur)-spareDescriptors, 0)
}
