package reactor

import (
	"errors"
	"time"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/selector"
)

func init() {
	hook.NewSteppedGroup = func(config any, m hook.Machine) (any, hook.Stepper, error) {
		return newSteppedGroup(config.(Config), m)
	}
}

// stepper implements hook.Stepper, with the very turn that a real loop takes.
type stepper struct{ driver }

func newSteppedGroup(cfg Config, m hook.Machine) (*Group, hook.Stepper, error) {
	cfg.Loops = 1
	if err := cfg.validate(); err != nil {
		return nil, nil, errors.Join(err, m.System.Release())
	}
	g, err := assemble(cfg, fixedPlatform(m.System, m.NewSelector))
	if err != nil {
		return nil, nil, err
	}
	s := stepper{driver{g.loops[0]}}
	s.l.stepped, s.l.health.sleep = true, m.Nap
	if m.Nap == nil {
		s.l.health.sleep = func(time.Duration) {}
	}
	s.l.core.Bind()
	if err := s.l.setUp(choice{backend: max(cfg.Backend, IOURing)}); err != nil {
		s.Close()
		return nil, nil, err
	}
	s.l.streams.CheckInvariants, s.l.spare.kept = true, true
	return g, s, nil
}

// fixedPlatform serves one loop, with the same kind of selector for any Backend.
func fixedPlatform(sys selector.System, open func() (selector.Selector, error)) platform {
	return func(*Config) (selector.System, opener, error) {
		return sys, func(Backend) (selector.Selector, error) { return open() }, nil
	}
}

func (s stepper) Turn(limit time.Duration) bool {
	s.l.waitLimit = limit
	if limit == selector.Forever {
		s.l.waitLimit = never
	}
	paused := s.l.lap() // The test may have moved the clock, which stands for a wait.
	s.l.core.Selected(s.l.now-paused, never, s.l.now)
	return s.drive(s.l.turn)
}

func (s stepper) Close() {
	s.l.core.Shutdown(0, 0)
	s.drive(func() bool {
		if s.l.table != nil {
			s.l.checkShutdown()
		}
		return true // Even if an earlier Shutdown allowed more time.
	})
}

func (s stepper) drive(turn func() bool) (alive bool) {
	if s.l.State() < ShutDown {
		s.l.core.Drive(s.driver, turn, s.l.onTerminated)
	}
	return s.l.State() < ShutDown
}

func (s stepper) Busy() bool {
	c := s.l.core
	return s.l.State() < ShutDown &&
		(c.HasWork() || c.ShutdownNeedsTurn() || s.l.table.Pending() || s.NextDeadline() <= c.Now())
}

func (s stepper) NextDeadline() time.Duration {
	if h := &s.l.health; h.fault != nil {
		return min(s.l.core.NextDeadline(), h.retryAt)
	}
	return s.l.core.NextDeadline()
}
