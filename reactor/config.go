package reactor

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"runtime"

	epoll "github.com/ringloop/ringloop/fallback_epoll"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/ring"
	"github.com/ringloop/ringloop/tasks"
)

// ErrConfig is wrapped by the error for a setting or argument that is out of range.
var ErrConfig = errors.New("ringloop: bad setting")

const (
	defaultIORatio        = 50
	defaultQueueLimit     = 1 << 16
	defaultFruitlessWaits = 512
	defaultFileLimit      = 1024

	// maxLoops stays well below the 10,000 threads at which the runtime ends the process.
	maxLoops = 4096
)

// Config describes a [Group]. The zero value works. NewGroup keeps a copy.
type Config struct {
	// Name labels the loops' goroutines in profiles. The default is "io".
	Name string
	// Backend is the kernel interface to use.
	Backend Backend
	// Loops is the number of loops, up to 4,096. The default is GOMAXPROCS.
	Loops int

	// IORatio is the percentage of a loop's working time that is meant for I/O, from
	// 1 to 100; tasks get the rest. The default is 50. See [Loop.SetIORatio].
	IORatio int
	// SelectStrategy replaces the way that each turn begins. All loops call it.
	SelectStrategy SelectStrategy
	// FruitlessWaits is how many waits in a row may end early for no reason before
	// a loop rebuilds its selector. The default is 512; a negative value means never.
	FruitlessWaits int

	// QueueLimit bounds each loop's queue of ordinary tasks, and its queue of tail
	// tasks. The default is 65,536, and [tasks.Unbounded] lifts the bound.
	QueueLimit int
	// WhenFull says what happens to a task that finds its queue full.
	WhenFull tasks.Policy

	// BufferBudget is how many bytes of buffers the loops may hold together, as counted by
	// [LoopStats.Buffered]. Past it, the Group's listeners pause, and the connections that
	// hold the most are aborted with [ErrBufferBudget] until the rest fit. One that holds
	// 16 KiB or less is always spared. Finding them takes a few turns, so past one and a
	// half times the budget, any that grows beyond 64 KiB is aborted at once. The default
	// is no budget.
	BufferBudget int

	// FileLimit is how many operations each loop's [File]s may have in flight together. More
	// are refused with [ErrFileLimit]. The default is 1,024.
	FileLimit int

	// OnError receives the errors that have no caller to return to: panics (as
	// [*tasks.PanicError]), trouble with a selector, and a listener's failed TLS
	// handshakes. It is called on the loop concerned, if that is still running, so it
	// must not block and may be called from several goroutines at once. The default
	// logs them, but of each listener's failed handshakes only one a minute.
	OnError func(error)
	// Logger is where the default OnError logs. The default is [slog.Default].
	Logger *slog.Logger

	// IOURing and Epoll size the selectors of each kind.
	IOURing ring.Options
	Epoll   epoll.Options
}

// ExecutorConfig describes an [ExecutorGroup]. The zero value works. The fields
// mean what they do in [Config].
type ExecutorConfig struct {
	Name       string // The default is "executor".
	Workers    int    // Up to 4,096. The default is GOMAXPROCS.
	QueueLimit int
	WhenFull   tasks.Policy
	OnError    func(error)
	Logger     *slog.Logger
}

// executorConfig returns the settings that every kind of group has.
func (c *Config) executorConfig() ExecutorConfig {
	return ExecutorConfig{cmp.Or(c.Name, "io"), c.Loops, c.QueueLimit, c.WhenFull, c.OnError, c.Logger}
}

func (c *Config) validate() error {
	return badSetting(
		c.executorConfig().check("Loops"),
		checkIORatio(cmp.Or(c.IORatio, defaultIORatio)),
		notNegative("BufferBudget", c.BufferBudget),
		notNegative("FileLimit", c.FileLimit),
		c.IOURing.Validate(),
		c.Epoll.Validate(),
	)
}

func (c ExecutorConfig) check(sizeField string) error {
	var errs []error
	if c.Workers < 0 || c.Workers > maxLoops {
		errs = append(errs, fmt.Errorf("%s is %d, want 1 to %d", sizeField, c.Workers, maxLoops))
	}
	if c.QueueLimit < tasks.Unbounded {
		errs = append(errs, fmt.Errorf("QueueLimit is %d, want at least 1, or tasks.Unbounded", c.QueueLimit))
	}
	if err := executor.Policy(c.WhenFull).Validate(); err != nil {
		errs = append(errs, fmt.Errorf("WhenFull: %w", err))
	}
	return errors.Join(errs...)
}

func (c ExecutorConfig) size() int { return cmp.Or(c.Workers, runtime.GOMAXPROCS(0)) }

func (c ExecutorConfig) coreOptions(io bool) executor.Options {
	return executor.Options{
		IO:      io,
		Limit:   cmp.Or(c.QueueLimit, defaultQueueLimit),
		Policy:  executor.Policy(c.WhenFull),
		OnError: c.OnError,
		Logger:  c.Logger,
	}
}

func checkIORatio(percent int) error {
	if percent < 1 || percent > 100 {
		return fmt.Errorf("IORatio is %d, want 1 to 100", percent)
	}
	return nil
}

// badSetting returns nil, or one ErrConfig for all of errs.
func badSetting(errs ...error) error {
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("%w: %w", ErrConfig, err)
	}
	return nil
}
