package reactor

import (
	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/selector"
)

// TableOf lets a test register endpoints that are simpler than a Conn.
func TableOf(l *Loop) *registry.Table { return l.table }

// NewGroupWithTrouble is NewGroup, but first asks trouble whether each step of each
// loop should fail: making its selectors, or with Auto, making its System.
func NewGroupWithTrouble(cfg Config, trouble func(loop int, b Backend) error) (*Group, error) {
	made := 0
	return newGroup(cfg, func(cfg *Config) (selector.System, opener, error) {
		loop := made % cfg.Loops
		made++
		if err := trouble(loop, Auto); err != nil {
			return nil, nil, err
		}
		sys, open, err := realPlatform(cfg)
		return sys, func(b Backend) (selector.Selector, error) {
			if err := trouble(loop, b); err != nil {
				return nil, err
			}
			return open(b)
		}, err
	})
}

// NewGroupOn is NewGroup for one loop, with a goroutine of its own, on a simulator.
func NewGroupOn(cfg Config, sys selector.System, open func() (selector.Selector, error)) (*Group, error) {
	return newGroup(cfg, fixedPlatform(sys, open))
}

// SleepingWithoutSelector reports whether l is sleeping without its selector.
func SleepingWithoutSelector(l *Loop) bool { return l.health.sleeping.Load() }

// Origins returns how many origins l's connections have between them.
func Origins(l *Loop) int { return len(l.origins) }
