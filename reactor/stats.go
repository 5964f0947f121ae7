package reactor

import (
	"sync/atomic"
	"time"
)

// Stats is a snapshot of a Group: the sum over its loops, and each loop's own. It is
// the caller's to keep, and encodes as JSON.
type Stats struct {
	LoopStats
	Backend Backend
	Loops   []LoopStats
}

// LoopStats tells what a loop holds now, and what it has done since it was made. A
// loop updates most of these at the end of each turn, so they need not agree exactly.
type LoopStats struct {
	Connections  int // Open stream connections.
	QueuedOutput int // Bytes written to them, or to UDP sockets, that have yet to reach the kernel.
	BytesRead    uint64
	BytesWritten uint64

	// Buffered is the memory, in bytes, of the buffers in use: for unused input, queued
	// output, and what Handles and topics have on its way. It leaves out the bytes given to
	// WriteShared, spare buffers, and what the kernel and crypto/tls hold.
	Buffered int

	TasksPending  int
	TasksRun      uint64 // Ordinary and tail tasks whose turn has come, withdrawn ones too.
	TasksRejected uint64 // For lack of room, or after shutdown.
	Timers        int    // Pending, those of connections included.

	FileOpsPending int    // Reads, writes and syncs of Files, whose callbacks have yet to run.
	FileOpsDone    uint64 // Those whose callbacks have run.

	Turns           uint64
	Wakeups         uint64 // Sleeps that another goroutine ended.
	SelectorCalls   uint64 // System calls made to start, wait for and carry out I/O.
	BufferShortages uint64 // Receives that had to wait for a buffer.
	Rebuilds        uint64

	IOTime   time.Duration // In handlers, and in polls that could not block.
	TaskTime time.Duration // In tasks, timers and listeners.
	WaitTime time.Duration // In waits that have ended, and the I/O that the kernel did in them.

	// Busy is how long the current turn has been working, or 0 during a wait. If it
	// is large, something is blocking the loop. For a Group it is the largest.
	Busy time.Duration
}

// Stats returns a snapshot. It never waits for a loop, so it answers even while a
// handler blocks one. Any goroutine may call it.
func (g *Group) Stats() Stats {
	s := Stats{Loops: make([]LoopStats, len(g.loops))}
	s.Backend, _ = g.Backend()
	for i, l := range g.loops {
		s.Loops[i] = l.Stats()
		s.add(&s.Loops[i])
	}
	return s
}

// Stats returns the loop's part of [Group.Stats]. Any goroutine may call it.
func (l *Loop) Stats() LoopStats {
	m, c := &l.meters, l.core.Counters()
	s := LoopStats{
		Connections:     int(m.connections.Load()),
		QueuedOutput:    int(m.queuedOutput.Load()),
		BytesRead:       m.bytesRead.Load(),
		BytesWritten:    m.bytesWritten.Load(),
		Buffered:        int(m.buffered.Load()),
		TasksPending:    l.core.Pending(),
		TasksRun:        c.Run,
		TasksRejected:   c.Rejected,
		Timers:          int(m.timers.Load()),
		FileOpsPending:  int(m.fileOpsPending.Load()),
		FileOpsDone:     m.fileOpsDone.Load(),
		Turns:           m.turns.Load(),
		Wakeups:         c.Wakeups,
		SelectorCalls:   m.selectorCalls.Load(),
		BufferShortages: m.shortages.Load(),
		Rebuilds:        m.rebuilds.Load(),
		IOTime:          time.Duration(m.ioTime.Load()),
		TaskTime:        time.Duration(m.taskTime.Load()),
		WaitTime:        time.Duration(m.waitTime.Load()),
	}
	if l.State() == Terminated {
		s.Timers = 0 // They were stopped after the last figures were published.
		return s
	}
	s.Buffered += int(l.streams.HeldOutside.Load()) // It can change while the loop is blocked or asleep.
	if began := m.turnBegan.Load(); began != asleep {
		s.Busy = l.system.Now() - time.Duration(began)
	}
	return s
}

func (s *LoopStats) add(o *LoopStats) {
	s.Connections += o.Connections
	s.QueuedOutput += o.QueuedOutput
	s.BytesRead += o.BytesRead
	s.BytesWritten += o.BytesWritten
	s.Buffered += o.Buffered
	s.TasksPending += o.TasksPending
	s.TasksRun += o.TasksRun
	s.TasksRejected += o.TasksRejected
	s.Timers += o.Timers
	s.FileOpsPending += o.FileOpsPending
	s.FileOpsDone += o.FileOpsDone
	s.Turns += o.Turns
	s.Wakeups += o.Wakeups
	s.SelectorCalls += o.SelectorCalls
	s.BufferShortages += o.BufferShortages
	s.Rebuilds += o.Rebuilds
	s.IOTime += o.IOTime
	s.TaskTime += o.TaskTime
	s.WaitTime += o.WaitTime
	s.Busy = max(s.Busy, o.Busy)
}

// asleep is the value of turnBegan during a wait, and before the first turn.
const asleep = 0

// meters is where a loop leaves its figures for other goroutines.
type meters struct {
	connections, queuedOutput, bytesRead, bytesWritten meter
	timers, turns, selectorCalls, shortages, rebuilds  meter
	buffered, ioTime, taskTime, waitTime               meter
	fileOpsPending, fileOpsDone                        meter

	turnBegan atomic.Int64
}

// meter has one writer, which skips the costly atomic store when nothing has changed.
type meter struct{ atomic.Uint64 }

func (m *meter) set(v uint64) {
	if m.Load() != v {
		m.Store(v)
	}
}

func (m *meter) add(d time.Duration) { m.set(m.Load() + uint64(d)) }

// publish copies out the counts that only the loop may read.
func (l *Loop) publish() {
	m, c, d := &l.meters, l.table.Counters(), &l.datagrams.Counters
	m.turns.Add(1)
	m.selectorCalls.set(c.Calls + d.Calls)
	m.shortages.set(c.Shortages)
	m.fileOpsPending.set(uint64(l.files.Pending))
	m.fileOpsDone.set(l.files.Completed)

	s := l.streams.Counters()
	m.timers.set(uint64(l.core.Timers() + s.Timers - l.spare.timers()))
	m.connections.set(uint64(s.Connections))
	m.queuedOutput.set(uint64(s.QueuedOutput + d.QueuedOutput))
	m.buffered.set(uint64(l.streams.Buffered() + d.Buffered))
	m.bytesRead.set(s.BytesRead + d.BytesRead)
	m.bytesWritten.set(s.BytesWritten + d.BytesWritten)
}
