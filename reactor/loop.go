package reactor

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/datagram"
	"github.com/ringloop/ringloop/internal/endpoint/file"
	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/endpoint/stream"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector"
)

// Loop is one goroutine, locked to its thread, that runs handlers, tasks, timers and
// listeners one at a time. None of them may block.
//
// Any goroutine may use a Loop, except where a method says otherwise.
type Loop struct {
	member
	group   *Group
	system  selector.System
	open    opener
	ioRatio atomic.Int64
	choice  atomic.Pointer[choice]
	meters  meters
	topics  loopTopics

	// The rest belongs to the loop's goroutine.
	table      *registry.Table
	streams    *stream.Shared
	origins    map[originKey]*origin // Each has a connection.
	lastOrigin *origin               // One of them, or nil.
	datagrams  *datagram.Shared
	files      *file.Set
	now        time.Duration // The last reading of the clock.
	waitLimit  time.Duration // Of a stepped loop; otherwise Never.
	stepped    bool          // A test takes its turns.
	ranTasks   bool          // In the last task phase.
	taskBudget taskBudget
	spare      spareBuffers
	gathered   gathered
	health     health
}

func newLoop(g *Group, sys selector.System, open opener) *Loop {
	l := &Loop{group: g, system: sys, open: open, waitLimit: never}
	options := g.config.executorConfig().coreOptions(true)
	options.Saturated = l.flushIsLong
	l.member = newMember(executor.New(driver{l}, options))
	l.ioRatio.Store(int64(cmp.Or(g.config.IORatio, defaultIORatio)))
	l.gathered.selectNow = l.selectNow
	l.health.wakeChan = executor.NewWakeChan()
	l.health.sleep = l.health.wakeChan.Wait
	return l
}

// setUp makes the first selector, on the thread that will own it.
func (l *Loop) setUp(c choice) error {
	sel, err := l.openSelector(c.backend)
	if err != nil {
		return err
	}
	l.table = registry.New(sel, l.system)
	l.streams = stream.NewShared(l.table, l.core)
	l.origins = make(map[originKey]*origin)
	l.datagrams = datagram.NewShared(l.table, l.core, &l.streams.HeldOutside)
	l.files = file.NewSet(l.table, l.core, cmp.Or(l.group.config.FileLimit, defaultFileLimit))
	if b := l.group.bufferBudget; b != nil {
		l.streams.Budget = b.Open(l.core, l.table, l.buffered)
	}
	l.choice.Store(&c)
	l.now = l.system.Now()
	l.core.Selected(0, never, l.now)
	return nil
}

func (l *Loop) openSelector(b Backend) (selector.Selector, error) {
	sel, err := l.open(b)
	if err != nil {
		return nil, fmt.Errorf("ringloop: start %v: %w", b, err)
	}
	return sel, nil
}

// Group returns the group that l belongs to.
func (l *Loop) Group() *Group { return l.group }

// Next returns l, so that a Loop can stand in for a Group of one.
func (l *Loop) Next() *Loop { return l }

// ExecuteTail queues fn to run once at the end of a turn, after that turn's ordinary
// tasks: the place to finish a batch that they have built up. It fails as Execute
// does. Calling remove withdraws fn, and reports whether that was in time.
//
// Any goroutine may call both.
func (l *Loop) ExecuteTail(fn func()) (remove func() bool, err error) { return l.core.ExecuteTail(fn) }

// IORatio returns the percentage of working time that is meant for I/O.
func (l *Loop) IORatio() int { return int(l.ioRatio.Load()) }

// SetIORatio changes the IORatio from the next turn on. Below 100, tasks get time in
// proportion to what the turn spent on I/O: as much at 50, four times as much at 20.
// At 100 a turn runs all the tasks that are queued. A value outside 1 to 100 gives
// [ErrConfig] and changes nothing. Any goroutine may call it.
func (l *Loop) SetIORatio(percent int) error {
	if err := checkIORatio(percent); err != nil {
		return badSetting(err)
	}
	l.ioRatio.Store(int64(percent))
	return nil
}

// driver adapts a Loop to executor.Host and executor.Driver.
type driver struct{ l *Loop }

func (d driver) Now() time.Duration { return d.l.system.Now() }

func (d driver) Wake() {
	if d.l.health.sleeping.Load() {
		d.l.health.wakeChan.Wake()
	} else {
		d.l.system.Wake()
	}
}

func (d driver) BeginShutdown() {
	d.l.table.Shutdown()
	d.l.table.Flush()
	d.l.streams.UpdateTimeouts(d.Now())
}

func (d driver) Drained() bool { return d.l.table.Len() == 0 }

func (d driver) Release(cause error) (err error) {
	l := d.l
	l.refuseRebuilds(cause)
	if l.table != nil {
		l.files.Close()
		err = l.table.Close(cause)
		if account := l.streams.Budget; account != nil {
			account.Close()
		}
		l.publish()
	}
	return errors.Join(err, l.system.Release())
}
