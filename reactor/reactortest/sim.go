// Package reactortest runs your [reactor.Handler] on a simulated network with a
// fake clock. The loop and its connections are the real ones, but no socket is
// opened and no timeout has to be waited for.
//
//	func TestEcho(t *testing.T) {
//		sim := reactortest.New(t, reactor.Config{})
//		peer := sim.Accept(echo, reactor.ConnConfig{})
//		peer.Send("hel", "lo")
//		peer.Expect("hello")
//	}
//
// The goroutine that calls [New] is the loop, and only it may use the [Sim] and its
// peers, never from inside a callback. It may call a [reactor.Conn] directly. Like
// any loop it must not block: where it would wait for a Future, it uses [Sim.Await].
// A subtest makes a Sim of its own.
//
// Every method runs the loop until it has nothing left to do at the present time,
// so its effects are complete when it returns. Only the work of other goroutines,
// such as that of [reactor.Offload], needs [Peer.Expect] or [Sim.Await].
//
// A [reactor.File] reads and writes its real file, but on the loop's own time: see
// [Sim.SetDiskLatency] and [Sim.FailDisk]. A sync does not reach the disk.
//
// TLS and UDP are not simulated. A handler is the same with TLS as without it.
package reactortest

import (
	"sync"
	"time"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/reactor"
)

// TB is the part of [testing.TB] that a Sim uses.
type TB interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Cleanup(func())
}

const (
	socketBuffer = 64 << 10
	// maxTurns is how long a loop may stay busy at one instant before it is taken to spin.
	maxTurns = 1 << 20
	// recheck is how often Await looks, since a condition can come true with no event.
	recheck = 50 * time.Microsecond
)

// awaitLimit bounds a wait for other goroutines, in real time.
var awaitLimit = 30 * time.Second

// Sim is one loop on a simulated machine. It belongs to the goroutine that made it.
type Sim struct {
	t        TB
	kernel   *sim.Kernel
	loop     *reactor.Loop
	stepper  hook.Stepper
	peers    []*Peer
	bySocket map[sim.Peer]*Peer
	byConn   map[*reactor.Conn]*Peer // Until each has ended.
	inside   bool                    // A callback may be running.
	idle     bool                    // The last turn found nothing to do.

	mu   sync.Mutex
	over bool // The test has ended, and must hear no more.
}

// New returns a Sim, which aborts the connections that are left when the test ends.
// A panic in a callback, or any other report, fails the test unless cfg.OnError is
// set. The fields of cfg that choose loops, back ends and a strategy have no effect.
func New(t TB, cfg reactor.Config) *Sim {
	t.Helper()
	s := &Sim{t: t, bySocket: make(map[sim.Peer]*Peer), byConn: make(map[*reactor.Conn]*Peer), kernel: sim.New(sim.Config{
		HoldClock: true, NeverBlock: true, SocketBuffer: socketBuffer, BufferSize: socketBuffer,
	})}
	s.kernel.OnBlock(func(time.Duration) {
		s.idle = true
		s.outwaitDisk()
	})
	cfg.SelectStrategy = nil
	if cfg.OnError == nil {
		cfg.OnError = s.report
	}
	group, stepper, err := hook.NewSteppedGroup(cfg, hook.Machine{System: connectionsOnly{s.kernel, s}, NewSelector: s.kernel.NewSelector})
	if err != nil {
		t.Fatalf("reactortest: %v", err)
	}
	s.loop, s.stepper = group.(*reactor.Group).Next(), stepper
	t.Cleanup(s.close)
	return s
}

func (s *Sim) report(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.over {
		s.t.Errorf("reactortest: the loop reported: %v", err)
	}
}

func (s *Sim) close() {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.over = true
	}()
	s.stepper.Close()
	s.kernel.CloseNetConns()
	if err := s.kernel.Audit(); err != nil {
		s.t.Errorf("reactortest: a real socket was given to the simulated loop, or ringloop has a bug: %v", err)
	}
}

// Loop returns the loop, for tasks, timers and [reactor.Loop.Dial]. Its Group
// listens on the simulated network, where [Sim.Connect] reaches it.
func (s *Sim) Loop() *reactor.Loop { return s.loop }

// Settle runs the loop until it has nothing left to do at the present time. Call
// it after using a Conn or the Loop directly.
func (s *Sim) Settle() {
	s.t.Helper()
	s.act(func() {})
}

// act does something to the machine, and lets the loop respond.
func (s *Sim) act(fn func()) {
	s.t.Helper()
	if s.loop.State() != reactor.Terminated && (!s.loop.InLoop() || s.inside) {
		s.t.Fatalf("reactortest: use a Sim only on the goroutine that made it, and not from a callback")
	}
	s.inside = true
	defer func() { s.inside = false }()
	fn()
	for range maxTurns {
		s.idle = false
		alive := s.stepper.Turn(selector.Forever)
		if !s.letPeersRead() && (!alive || s.idle && !s.stepper.Busy()) {
			return
		}
	}
	s.t.Fatalf("reactortest: the loop is still busy after %d turns; does a task or timer keep renewing itself?", maxTurns)
}

// Advance moves the clock forward by d. Each timer on the way fires at its own
// deadline, and has its full effect before the next. Package time and the deadlines
// of contexts keep to the real clock.
func (s *Sim) Advance(d time.Duration) {
	s.t.Helper()
	if d < 0 {
		s.t.Fatalf("reactortest: Advance by %v, but the clock only moves forward", d)
	}
	for s.Settle(); d > 0; {
		step := d
		if s.loop.State() != reactor.Terminated {
			step = min(d, max(s.stepper.NextDeadline()-s.kernel.Now(), 0))
		}
		if due, busy := s.kernel.NextOnDisk(); busy {
			step = min(step, due-s.kernel.Now())
		}
		d -= step
		s.act(func() { s.kernel.Advance(step) })
	}
}

// Await runs the loop until done returns true, which another goroutine is expected
// to bring about. The clock stands still meanwhile. After 30 s of real time it
// fails the test.
func (s *Sim) Await(done func() bool) {
	s.t.Helper()
	if !s.await(done) {
		s.t.Fatalf("reactortest: the condition is still false after %v", awaitLimit)
	}
}

func (s *Sim) await(done func() bool) bool {
	s.t.Helper()
	for start := time.Now(); time.Since(start) < awaitLimit; time.Sleep(recheck) {
		s.Settle()
		if done() {
			s.Settle()
			return true
		}
	}
	return false
}

// Shutdown begins a graceful shutdown: handlers get OnShutdown, and connections
// that are still open once the clock has advanced by timeout are aborted.
func (s *Sim) Shutdown(timeout time.Duration) {
	s.t.Helper()
	if timeout < 0 {
		s.t.Fatalf("reactortest: Shutdown with a timeout of %v", timeout)
	}
	s.act(func() { s.loop.Shutdown(0, timeout) })
}
