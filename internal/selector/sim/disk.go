package sim

import (
	"bytes"
	"cmp"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/platform/disk"
	"github.com/ringloop/ringloop/internal/selector"
)

// slowestDisk is the longest that the fault SlowDisk makes an operation take.
const slowestDisk = 5 * time.Second

// drive is the file operations in flight. Each makes its real read or write at the last
// moment, so a buffer or a file that was let go too soon shows. A sync makes no call.
type drive struct {
	running  []*diskOp
	finished selector.FileQueue // By the workers.
	latency  time.Duration
	hook     func(*selector.FileOp) syscall.Errno
}

type diskOp struct {
	*selector.FileOp
	selector *Selector // Nil on a worker.
	original []byte    // Bytes, as they were at the start.
	due      time.Duration
}

// SetDiskLatency makes the reads, writes and syncs that start from now on take fake time.
func (k *Kernel) SetDiskLatency(d time.Duration) { set(k, &k.disk.latency, d) }

// OnDisk sets a function, or nil, that sees each read, write and sync as it is about to take
// effect. Any result but zero fails the operation instead. It must not use k.
func (k *Kernel) OnDisk(fn func(*selector.FileOp) syscall.Errno) { set(k, &k.disk.hook, fn) }

// OpenFile implements [selector.Disk], for a real file.
func (k *Kernel) OpenFile(f *os.File) (*selector.File, error) {
	file, err := disk.Open(f)
	if err != nil {
		return nil, err
	}
	k.openFiles.Add(1)
	release := file.Release
	file.Release = func() {
		k.openFiles.Add(-1)
		release()
	}
	return file, nil
}

// StartFile implements [selector.Disk].
func (k *Kernel) StartFile(op *selector.FileOp) { k.run(func() { k.startFile(op, nil) }) }

// OfferFile implements [selector.Selector].
func (s *Selector) OfferFile(op *selector.FileOp) bool {
	s.enter("OfferFile")
	defer s.k.unlock()
	if op.Call >= selector.FileNothing || s.copied+len(op.Bytes) > selector.MaxCopy || s.k.chance(s.k.cfg.Faults.DeclineFile) {
		return false
	}
	s.copied += len(op.Bytes)
	s.k.startFile(op, s)
	return true
}

func (k *Kernel) startFile(op *selector.FileOp, s *Selector) {
	for _, other := range k.disk.running {
		if other.FileOp == op {
			k.breach("a file operation was started twice")
		} else if other.File == op.File && (op.Call == selector.FileRelease || other.Call == selector.FileRelease) {
			k.breach("a file was released with an operation in flight")
		}
	}
	o := &diskOp{FileOp: op, selector: s, original: bytes.Clone(op.Bytes), due: k.now}
	if op.Call < selector.FileNothing {
		o.due += k.disk.latency
		if k.chance(k.cfg.Faults.SlowDisk) {
			o.due += time.Duration(k.rand.Int64N(int64(slowestDisk)))
		}
	}
	k.disk.running = append(k.disk.running, o)
}

// runDisk finishes the operations that are due: the workers', and those of s, which may be nil.
func (k *Kernel) runDisk(s *Selector, late func() bool) {
	d := &k.disk
	if len(d.running) > 1 && k.chance(k.cfg.Faults.Reorder) {
		k.rand.Shuffle(len(d.running), func(i, j int) { d.running[i], d.running[j] = d.running[j], d.running[i] })
	}
	d.running = slices.DeleteFunc(d.running, func(o *diskOp) bool {
		if o.selector != nil && o.selector != s || o.due > k.now || late() {
			return false
		}
		k.perform(o)
		if o.selector != nil {
			s.files.Push(o.FileOp)
		} else {
			k.woken = k.woken || d.finished.Len() == 0
			d.finished.Push(o.FileOp)
		}
		return true
	})
}

func (k *Kernel) perform(o *diskOp) {
	if !bytes.Equal(o.Bytes, o.original) {
		k.breach("the buffer of a file operation changed before its result")
	}
	call := *o.FileOp
	if !call.File.Direct {
		call.Bytes = call.Bytes[:k.shorten(len(call.Bytes), k.cfg.Faults.ShortFile)]
	}
	o.N, o.Errno = 0, k.diskFault(o, &call)
	if o.Errno == 0 && o.Call != selector.FileSync && o.Call != selector.FileSyncData {
		disk.Perform(&call)
		o.N, o.Errno = call.N, call.Errno
	}
}

func (k *Kernel) diskFault(o *diskOp, call *selector.FileOp) syscall.Errno {
	switch f := &k.cfg.Faults; {
	case o.Call >= selector.FileNothing:
	case o.selector != nil && k.chance(f.DeclineFile):
		return syscall.EAGAIN
	case k.chance(f.BadDisk):
		return syscall.EIO
	case o.Call != selector.FileRead && k.chance(f.FullDisk):
		return syscall.ENOSPC
	case k.disk.hook != nil:
		return k.disk.hook(call)
	}
	return 0
}

// NextOnDisk returns the time at which the next file operation is due, if one is in flight.
func (k *Kernel) NextOnDisk() (due time.Duration, ok bool) {
	k.lock()
	defer k.unlock()
	if len(k.disk.running) == 0 {
		return 0, false
	}
	return slices.MinFunc(k.disk.running, func(a, b *diskOp) int { return cmp.Compare(a.due, b.due) }).due, true
}

// nextOnDisk returns when runDisk will next have something to finish.
func (k *Kernel) nextOnDisk(s *Selector) (due time.Duration, ok bool) {
	for _, o := range k.disk.running {
		if (o.selector == nil || o.selector == s) && (!ok || o.due < due) {
			due, ok = o.due, true
		}
	}
	return due, ok
}

// NextFile implements [selector.Disk].
func (k *Kernel) NextFile() *selector.FileOp {
	k.lock()
	defer k.unlock()
	return k.disk.finished.Pop()
}

// NextFile implements [selector.Selector].
func (s *Selector) NextFile() *selector.FileOp {
	s.k.lock()
	defer s.k.unlock()
	return s.files.Pop()
}

// AwaitFile implements [selector.Disk]. It moves the clock, even one that is held.
func (k *Kernel) AwaitFile() {
	k.lock()
	defer k.unlock()
	if k.disk.finished.Len() > 0 {
		return
	}
	due, ok := k.nextOnDisk(nil)
	if !ok {
		panic("sim: AwaitFile would never return")
	}
	k.now = max(k.now, due)
	k.runDisk(nil, func() bool { return false })
}

// abandonFiles gives up the operations of a selector that is being closed.
func (s *Selector) abandonFiles() {
	s.k.disk.running = slices.DeleteFunc(s.k.disk.running, func(o *diskOp) bool {
		if o.selector != s {
			return false
		}
		if !s.unreliable {
			s.k.breach("Close of a selector with a file operation in flight")
		}
		o.N, o.Errno, o.Lost = 0, 0, true
		s.files.Push(o.FileOp)
		return true
	})
}
