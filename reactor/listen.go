package reactor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/tasks"
)

// ListenConfig describes a listener and its connections. The zero value works:
// one loop accepts, and gives the connections to all loops in turn.
type ListenConfig struct {
	ConnConfig

	// Acceptors is a separate Group to do the accepting, so that busy connections
	// cannot hold it up. The listener closes when either Group shuts down. Both or
	// neither must be [Portable].
	Acceptors *Group
	// ReusePort gives each accepting loop a TCP socket of its own, by SO_REUSEPORT.
	// The kernel spreads connections over them by hash, not by load.
	ReusePort bool
	// MaxConns is the number of open connections at which accepting pauses. The
	// default is no limit.
	MaxConns int
}

// ListenAndServe serves TCP on addr with the default settings until ctx ends. Then
// it shuts down gracefully and returns nil. It blocks, so no loop may call it.
func ListenAndServe(ctx context.Context, addr string, h Handler) error {
	g, err := NewGroup(Config{})
	if err != nil {
		return err
	}
	ln, err := g.Listen("tcp", addr, h, ListenConfig{})
	if err == nil {
		select {
		case <-ctx.Done():
		case <-ln.Closed().Done():
			_, err = ln.Closed().Result()
		}
	}
	return errors.Join(err, g.Close())
}

// Listen serves connections to addr with h. The network is "tcp", "tcp4", "tcp6"
// or "unix", and addr is as in [net.Listen]. Peers can connect once it returns.
//
// Any goroutine may call it, but looking up a host name blocks.
func (g *Group) Listen(network, addr string, h Handler, cfg ListenConfig) (*Listener, error) {
	if err := checkStreamNetwork(network); err != nil {
		return nil, fmt.Errorf("ringloop: listen on %s: %w", addr, err)
	}
	if cfg.ReusePort && network == "unix" {
		return nil, badSetting(errors.New("ReusePort is for TCP only"))
	}
	ln, err := g.newListener(h, &cfg)
	if err != nil {
		return nil, err
	}
	options := selector.ListenOptions{Sockets: len(ln.acceptors), ReusePort: cfg.ReusePort, Control: cfg.Control}
	fds, bound, err := ln.acceptors[0].system.ListenStream(network, addr, options)
	if err != nil {
		return nil, fmt.Errorf("ringloop: listen on %s: %w", addr, err)
	}
	if network == "unix" && !ln.acceptors[0].simulated() { // A real file at a simulated path is somebody else's.
		ln.socketFile.Store(findSocketFile(addr))
	}
	ln.start(fds, bound)
	return ln, nil
}

// Serve is Listen on a socket that is listening already, such as one inherited
// from an earlier process. It takes the socket and closes from, which must be a
// [*net.TCPListener] or a [*net.UnixListener]. After an error, from is still the
// caller's. The socket is never shut down or unlinked, since another process may
// share it, but it is kept non-blocking.
//
// Any goroutine may call it. ReusePort and Control come too late, and are errors.
func (g *Group) Serve(from net.Listener, h Handler, cfg ListenConfig) (*Listener, error) {
	if from == nil || cfg.ReusePort || cfg.Control != nil {
		return nil, badSetting(errors.New("Serve needs a net.Listener, and takes neither ReusePort nor Control"))
	}
	ln, err := g.newListener(h, &cfg)
	if err != nil {
		return nil, err
	}
	if onDemand, ok := from.(hook.OnDemand); ok {
		from, ln.gate.OneByOne = onDemand.Listener, true
		ln.Pause()
	}
	fd, tune, err := ln.acceptors[0].system.AdoptListener(from)
	if err != nil {
		return nil, fmt.Errorf("ringloop: adopt %v: %w", from.Addr(), err)
	}
	ln.settings.MayLinger = true
	ln.tune, ln.foreign = tune, true
	ln.start([]int{fd}, from.Addr())
	return ln, nil
}

// newListener does all that can fail before there is a socket to clean up.
func (g *Group) newListener(h Handler, cfg *ListenConfig) (*Listener, error) {
	settings, err := cfg.settings(h, false)
	if err := errors.Join(err, badSetting(notNegative("MaxConns", cfg.MaxConns))); err != nil {
		return nil, err
	}
	ln := &Listener{handler: h, settings: settings, workers: g, boss: cmp.Or(cfg.Acceptors, g)}
	if from, to := ln.boss.config.Backend, g.config.Backend; !sameSockets(from, to) {
		return nil, errOtherSockets(from, to)
	}
	ln.gate.Limit, ln.foreign = cfg.MaxConns, cfg.Control != nil
	if g.bufferBudget != nil {
		ln.gate.OverBudget = g.bufferBudget.Exceeded
	}
	ln.acceptors = ln.boss.running()
	if len(ln.acceptors) == 0 || !g.anyRunning() {
		return nil, tasks.ErrShutdown
	}
	if !cfg.ReusePort {
		ln.acceptors = []*Loop{ln.acceptors[ln.boss.listeners.Add(1)%uint64(len(ln.acceptors))]}
	}
	return ln, nil
}

// running returns the loops that have not begun to shut down.
func (g *Group) running() []*Loop {
	return slices.DeleteFunc(g.Loops(), func(l *Loop) bool { return l.core.ShuttingDown() })
}

func (g *Group) anyRunning() bool {
	return slices.ContainsFunc(g.loops, func(l *Loop) bool { return !l.core.ShuttingDown() })
}
