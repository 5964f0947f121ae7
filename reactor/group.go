package reactor

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ringloop/ringloop/internal/endpoint/budget"
	"github.com/ringloop/ringloop/internal/executor"
)

// Group is a fixed set of loops. Its executor methods pass each call to the next
// loop, so tasks given to a Group have no order. Groups are independent of each other.
//
// Any goroutine may use a Group. It runs until Shutdown or Close.
type Group struct {
	executors
	config Config
	loops  []*Loop
	topics groupTopics

	bufferBudget *budget.Budget // Nil if there is none.

	listeners atomic.Uint64 // How many it has accepted for, to spread them over its loops.
	rebuildMu sync.Mutex    // Gives every loop the same order of Rebuild calls.
}

// NewGroup starts a Group. When it returns, every loop has set up its selector; if
// it returns an error, nothing is left open. Any goroutine may call it.
func NewGroup(cfg Config) (*Group, error) { return newGroup(cfg, realPlatform) }

func newGroup(cfg Config, p platform) (*Group, error) {
	backend, err := cfg.Backend.resolve()
	if err := errors.Join(err, cfg.validate()); err != nil {
		return nil, err
	}
	if backend != Auto {
		return startGroup(cfg, p, choice{backend: backend})
	}
	// The real rings are the probe: locked memory can run out at any one of them.
	first := autoChoice()
	g, err := startGroup(cfg, p, first)
	if err != nil && first.auto {
		return startGroup(cfg, p, choice{backend: Epoll, whyNotIOURing: err})
	}
	return g, err
}

func startGroup(cfg Config, p platform, c choice) (*Group, error) {
	cfg.Backend = c.backend
	g, err := assemble(cfg, p)
	if err != nil {
		return nil, err
	}
	results := make(chan error)
	for i, l := range g.loops {
		go func() {
			l.bind(cfg.executorConfig().Name, i)
			setUpErr := l.setUp(c)
			results <- setUpErr
			l.run(driver{l}, func() bool { return setUpErr != nil || l.turn() })
		}()
	}
	for range g.loops {
		if result := <-results; err == nil {
			err = result
		}
	}
	if err != nil {
		<-g.Shutdown(0, 0).Done()
		return nil, err
	}
	return g, nil
}

// assemble makes a Group whose loops have no goroutine and no selector yet.
func assemble(cfg Config, p platform) (*Group, error) {
	g := &Group{config: cfg}
	if cfg.BufferBudget > 0 {
		g.bufferBudget = budget.New(cfg.BufferBudget)
	}
	members := make([]*member, cfg.executorConfig().size())
	for i := range members {
		sys, open, err := p(&g.config)
		if err != nil {
			for _, l := range g.loops {
				err = errors.Join(err, l.system.Release())
			}
			return nil, fmt.Errorf("ringloop: create loop %d: %w", i, err)
		}
		g.loops = append(g.loops, newLoop(g, sys, open))
		members[i] = &g.loops[i].member
	}
	g.executors = newGroupExecutors(members)
	return g, nil
}

// Next returns the loops in turn.
func (g *Group) Next() *Loop { return g.loops[executor.NextIndex(g.rotation)] }

// Loops returns all the loops, in a slice that is the caller's to keep.
func (g *Group) Loops() []*Loop { return slices.Clone(g.loops) }

// SetIORatio calls [Loop.SetIORatio] on every loop.
func (g *Group) SetIORatio(percent int) error {
	for _, l := range g.loops {
		if err := l.SetIORatio(percent); err != nil {
			return err
		}
	}
	return nil
}
