package sim

import (
	"slices"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// Selector is a simulated [selector.Selector].
type Selector struct {
	k        *Kernel
	slots    []*attachment
	first    int                // The slot that is served first, in turn, so that none hogs the buffers.
	batch    []*operation       // An operation is here once for each result that Next may return.
	files    selector.FileQueue // Finished.
	copied   int                // Of selector.MaxCopy.
	current  selector.Completion
	loan     []byte // The Data of current, whatever the caller did to that.
	lent     int
	counters selector.Counters
	closed   bool

	failure    error
	wedged     bool
	unreliable bool // It has failed its loop, which may therefore give up on operations.
}

// NewSelector returns a selector on k, unless FailNewSelector says otherwise.
func (k *Kernel) NewSelector() (selector.Selector, error) {
	k.lock()
	defer k.unlock()
	if k.script.setups.due() {
		return nil, k.script.setups.err
	}
	s := &Selector{k: k}
	k.selectors = append(k.selectors, s)
	k.script.made++
	return s, nil
}

// enter takes the kernel's lock for a call.
func (s *Selector) enter(call string) {
	s.k.lock()
	if s.closed {
		s.k.breach("%s on a closed selector", call)
	}
}

// lookup returns nil, and records a breach, unless slot is taken.
func (s *Selector) lookup(call string, slot selector.Slot) *attachment {
	if int(slot) < len(s.slots) && s.slots[slot] != nil {
		return s.slots[slot]
	}
	s.k.breach("%s on slot %d, which is free", call, slot)
	return nil
}

// Attach implements [selector.Selector].
func (s *Selector) Attach(slot selector.Slot, fd int, kind selector.Kind) error {
	s.enter("Attach")
	defer s.k.unlock()
	for len(s.slots) <= int(slot) {
		s.slots = append(s.slots, nil)
	}
	sock := s.k.lookup("Attach", fd)
	switch {
	case sock == nil:
		return syscall.EBADF
	case s.slots[slot] != nil || sock.attached != nil:
		s.k.breach("Attach of descriptor %d to slot %d, one of which is attached", fd, slot)
		return syscall.EEXIST
	case s.k.script.attaches.due():
		return s.k.script.attaches.err
	}
	sock.attached = &attachment{selector: s, slot: slot, kind: kind, fd: fd, socket: sock}
	s.slots[slot] = sock.attached
	return nil
}

// Detach implements [selector.Selector].
func (s *Selector) Detach(slot selector.Slot) {
	s.enter("Detach")
	defer s.k.unlock()
	if a := s.lookup("Detach", slot); a != nil {
		if len(a.inFlight) > 0 {
			s.k.breach("Detach of slot %d with an operation in flight", slot)
		}
		s.detach(a)
	}
}

// detach gives up whatever is in flight. The kernel may go on reading its bytes.
func (s *Selector) detach(a *attachment) {
	s.k.abandoned = append(s.k.abandoned, a.inFlight...)
	s.batch = slices.DeleteFunc(s.batch, func(o *operation) bool { return o.attachment == a })
	s.slots[a.slot], a.socket.attached = nil, nil
}

// Receive implements [selector.Selector].
func (s *Selector) Receive(slot selector.Slot) {
	s.start("Receive", slot, &operation{op: selector.Receive}, selector.TCP, selector.Unix)
}

// Send implements [selector.Selector].
func (s *Selector) Send(slot selector.Slot, bufs [][]byte) {
	s.start("Send", slot, &operation{op: selector.Send, bufs: bufs}, selector.TCP, selector.Unix)
}

// Poll implements [selector.Selector].
func (s *Selector) Poll(slot selector.Slot, want selector.Events) {
	s.start("Poll", slot, &operation{op: selector.Poll, want: want})
}

// start begins o on a descriptor of one of the kinds, or of any if none is given.
func (s *Selector) start(call string, slot selector.Slot, o *operation, kinds ...selector.Kind) {
	s.enter(call)
	defer s.k.unlock()
	o.attachment = s.lookup(call, slot)
	if o.attachment == nil {
		return
	}
	if o.find(o.op) != nil {
		s.k.breach("%s on slot %d, which has one in flight", call, slot)
		return
	}
	if len(kinds) > 0 && !slices.Contains(kinds, o.kind) {
		s.k.breach("%s on slot %d, which is of another kind", call, slot)
	}
	if o.op == selector.Send {
		s.k.checkVector(call, o.bufs)
		o.keep(o.bufs)
	}
	o.inFlight = append(o.inFlight, o)
	if s.working() && s.k.chance(s.k.cfg.Faults.Eager) {
		o.run(s.k, false)
		s.enqueue(o, len(o.results))
	}
}

func (s *Selector) working() bool { return !s.wedged && s.failure == nil }

// Cancel implements [selector.Selector].
func (s *Selector) Cancel(slot selector.Slot, op selector.Op) {
	s.enter("Cancel")
	defer s.k.unlock()
	if a := s.lookup("Cancel", slot); a != nil {
		if o := a.find(op); o != nil {
			o.cancelled = true
		} else {
			s.k.breach("Cancel on slot %d of operation %#x, which is not in flight", slot, op)
		}
	}
}

// Counters implements [selector.Selector]. Each Select counts as one call.
func (s *Selector) Counters() selector.Counters { return get(s.k, &s.counters) }

// Close implements [selector.Selector].
func (s *Selector) Close() error {
	s.enter("Close")
	defer s.k.unlock()
	s.reclaim()
	for _, a := range s.slots {
		if a == nil {
			continue
		}
		if len(a.inFlight) > 0 && !s.unreliable {
			s.k.breach("Close of a selector with an operation in flight on slot %d", a.slot)
		}
		s.detach(a)
	}
	s.abandonFiles()
	s.closed = true
	s.k.selectors = slices.DeleteFunc(s.k.selectors, func(o *Selector) bool { return o == s })
	return nil
}

// DirectFrom implements [selector.Selector].
func (*Selector) DirectFrom() int { return 8 << 10 }
