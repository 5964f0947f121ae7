package reactor

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/ringloop/ringloop/internal/endpoint/watch"
	"github.com/ringloop/ringloop/internal/selector"
)

// Events is a set of things that a descriptor is ready for.
type Events uint16

const (
	// Readable means that a read would not block.
	Readable = Events(selector.Readable)
	// Writable means that a small write would not block.
	Writable = Events(selector.Writable)
	// HangUp means that the other end is gone, or that the descriptor has an error.
	// It is not asked for, and comes with all that was. Input may be left to read.
	HangUp = Events(selector.HangUp)
)

func (ev Events) check() error {
	if ev&^(Readable|Writable) != 0 {
		return fmt.Errorf("Events is %#x, want Readable, Writable, both or neither", uint16(ev))
	}
	return nil
}

// Watch is a descriptor that a loop watches. Only that loop may call its methods.
type Watch struct {
	loop  *Loop
	watch *watch.Watch
}

// Watch calls fn on l, once a turn, for as long as f is ready for any of ev. So fn
// must use up the readiness, or stop the Watch, as it must after a hang-up. A panic
// in fn is reported and stops it too.
//
// The Watch holds a duplicate of f's descriptor: the file stays open until Stop, or
// the end of the loop, even if f is closed. Its blocking mode is left as it is. A
// file that is always ready, such as a regular one, gives [errors.ErrUnsupported], as does
// any file on the [Portable] back end.
//
// Any goroutine may call Watch. Off the loop, fn may run before Watch returns, so
// call it on the loop if fn needs the result.
func (l *Loop) Watch(f syscall.Conn, ev Events, fn func(Events)) (*Watch, error) {
	if f == nil || fn == nil {
		return nil, badSetting(errors.New("Watch needs a file and a function"))
	}
	if err := badSetting(ev.check()); err != nil {
		return nil, err
	}
	w, err := watch.Start(l.table, l.core, f, selector.Events(ev), func(ready selector.Events) { fn(Events(ready)) })
	if err != nil {
		return nil, fmt.Errorf("ringloop: watch: %w", err)
	}
	return &Watch{l, w}, nil
}

// SetEvents replaces the events to watch for. With none, no call comes, not even
// for a hang-up. After Stop it has no effect.
func (w *Watch) SetEvents(ev Events) error {
	w.loop.core.CheckInLoop("Watch.SetEvents")
	err := badSetting(ev.check())
	if err == nil {
		w.watch.Want(selector.Events(ev))
	}
	return err
}

// Stop ends the Watch for good: no call follows, and the loop soon closes the duplicate.
func (w *Watch) Stop() {
	w.loop.core.CheckInLoop("Watch.Stop")
	w.watch.Close()
}
