package faults

import (
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

var (
	errAbort    = errors.New("the handler aborted")
	errInjected = errors.New("injected selector trouble")
	errPanic    = errors.New("the handler panicked")
)

// world is one schedule: a loop on a simulated kernel, and all that acts on it.
type world struct {
	*rand.Rand
	*sim.Kernel
	tape    *tape
	machine sim.Config
	steps   menu[*world]
	acts    menu[*session]
	// restless is the chance that a callback does one more thing, while budget lasts.
	restless     float64
	budget       int
	bufferBudget int
	// concurrent allows TLS and blocking senders, and othersBusy tells that some are under way.
	concurrent, othersBusy bool

	loop, worker           *reactor.Loop // The worker runs offloaded work when it is told to.
	stepper, workerStepper hook.Stepper
	listeners              []*listener
	sessions               []*session
	byPeer                 map[sim.Peer]*session

	hasUDP      bool
	udpActs     menu[*udpSession]
	udpSessions []*udpSession
	udpByFD     map[int]*udpSession
	opening     *udpSession // The one whose socket is being made.
	batches     int         // Received since the last completion.

	inside     bool // A callback or a call into the library is under way.
	calm       bool // Handlers are tame and faults are off.
	idle       bool // The last turn was about to wait.
	nap        time.Duration
	troubled   bool // A selector has been made to fail.
	wedged     int  // How many selectors had been made when one was last wedged.
	died       bool
	stopping   bool
	stopBy     time.Duration
	overtime   int // Turns since stopBy.
	tasksOwed  int
	tasksGiven int // Ordinary ones, and the last of them to run.
	lastTask   int
	answersDue int
	futures    []interface{ IsDone() bool }
	rebuilds   []*tasks.Future[struct{}]

	traced  bool
	trace   []string
	seen    map[string]bool
	failure string
}

func pick[T any](w *world, from ...T) T { return from[w.IntN(len(from))] }

func (w *world) chance(p float64) bool { return w.Float64() < p }

// upTo returns 1 to most, with each order of magnitude as likely as the next.
func (w *world) upTo(most int) int {
	return min(most, int(math.Pow(float64(most+1), w.Float64())))
}

// size returns the length of a write.
func (w *world) size() int {
	if unit := w.machine.SocketBuffer; w.chance(0.3) {
		return w.IntN(10 * unit)
	}
	return w.upTo(2 * w.machine.SocketBuffer)
}

const shortestDelay = 100 * time.Microsecond

func (w *world) delay() time.Duration { return time.Duration(w.upTo(20_000)) * shortestDelay }

func (w *world) elapsed() time.Duration { return w.Now() - sim.Epoch }

func (w *world) alive() bool { return w.loop.State() < reactor.ShutDown }

// choice is something to do, and how often it is done beside the others.
type choice[T any] struct {
	name   string
	weight int
	do     func(T)
}

type menu[T any] []*choice[T]

// always marks the weight of a choice that no schedule goes without.
const always = 20

// newMenu leaves some choices out and stresses others. Rare interleavings come up
// far more often among a few operations than among all.
func newMenu[T any](w *world, choices []choice[T]) (m menu[T]) {
	for i, c := range choices {
		times := pick(w, 0, 1, 1, 3)
		if c.weight >= always {
			times = max(times, 1)
		}
		for range times * c.weight {
			m = append(m, &choices[i])
		}
	}
	return m
}

func newWorld(tape *tape, seed uint64, traced bool) *world {
	w := &world{
		Rand: rand.New(rand.NewPCG(seed, 1)), tape: tape, traced: traced,
		byPeer: make(map[sim.Peer]*session), seen: make(map[string]bool),
	}
	often := func() float64 { return pick(w, 0, 0.05, 0.3, 0.7) }
	seldom := func() float64 { return pick(w, 0, 0, 0, 0.002, 0.02) }
	unit := pick(w, 16, 16, 16, 256, 256, 256, 4<<10, 4<<10, 4<<10, 64<<10)
	w.machine = sim.Config{
		HoldClock: true, NeverBlock: true, Seed: seed,
		SocketBuffer: unit, BufferSize: unit / pick(w, 1, 2, 8), Buffers: pick(w, 1, 2, 64), MaxDescriptors: pick(w, 0, 0, 0, 4),
		Faults: sim.Faults{
			ShortSend: often(), FullSocket: often(), ShortReceive: often(), NoBuffers: often(), Eager: often(),
			Late: often(), Reorder: often(), CancelLoses: often(), Signal: often(),
			FailedSend: seldom(), Reset: seldom(), NoDescriptors: 10 * seldom(),
			ColdFile: often(),
		},
	}
	if seed%5 == 0 {
		w.bufferBudget = 8 * unit
	}
	w.hasUDP = seed%3 == 0
	if w.hasUDP {
		w.machine.Faults.ShortBatch, w.machine.Faults.Merge, w.machine.Faults.RefusedRun = often(), pick(w, often(), 1), often()
	}
	w.Kernel = sim.New(w.machine)
	costs := pick(w, sim.Costs{}, sim.Costs{Select: time.Microsecond, Completion: 2 * time.Microsecond})
	w.SetCosts(costs)
	// A wait no longer than its own cost ends with a timer, whose work is still to come.
	w.OnBlock(func(timeout time.Duration) { w.idle = timeout == selector.Forever || timeout > costs.Select })
	w.steps, w.acts = newMenu(w, steps), newMenu(w, acts)
	if w.hasUDP {
		w.steps = append(w.steps, newMenu(w, udpSteps)...)
		w.udpActs, w.udpByFD = newMenu(w, udpActs), make(map[int]*udpSession)
	}
	w.restless, w.budget = pick(w, 0.1, 0.3, 0.6), 150
	w.concurrent = seed%16 == 0
	w.logf("concurrent: %t, %+v", w.concurrent, w.machine)
	return w
}

func (w *world) boot() {
	start := func(cfg reactor.Config, m hook.Machine) (*reactor.Loop, hook.Stepper) {
		cfg.OnError, cfg.QueueLimit = w.reported, pick(w, 0, 0, 2)
		group, stepper, err := hook.NewSteppedGroup(cfg, m)
		if err != nil {
			panic(err)
		}
		return group.(*reactor.Group).Next(), stepper
	}
	w.loop, w.stepper = start(
		reactor.Config{IORatio: pick(w, 1, 50, 100), FruitlessWaits: 3, BufferBudget: w.bufferBudget},
		hook.Machine{System: spy{w.Kernel, w}, NewSelector: spy{w.Kernel, w}.NewSelector, Nap: func(d time.Duration) { w.nap = d }})
	other := sim.New(sim.Config{NeverBlock: true})
	w.worker, w.workerStepper = start(reactor.Config{}, hook.Machine{System: other, NewSelector: other.NewSelector})
}

func (w *world) reported(err error) {
	w.logf("reported: %v", err)
	panicked, isPanic := errors.AsType[*tasks.PanicError](err)
	switch {
	case isPanic && panicked.Value != any(errPanic):
		w.fail("the library panicked: %v\n%s", panicked.Value, panicked.Stack)
	case errors.Is(err, syscall.EMFILE):
		w.seen["out of descriptors"] = true
	case isPanic, errors.Is(err, reactor.ErrSelectorSpinning):
	case errors.Is(err, errInjected), w.troubled && errors.Is(err, reactor.ErrSelectorFailed):
	case w.died && errors.Is(err, tasks.ErrLoopDied):
	case w.concurrent && strings.HasPrefix(err.Error(), "connection from") && isBadLuck(err):
	default:
		w.fail("reported without cause: %v", err)
	}
}

// isBadLuck reports whether err is one that a correct handshake can end with.
func isBadLuck(err error) bool {
	return isReset(err) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, os.ErrDeadlineExceeded) ||
		errors.Is(err, io.EOF) || errors.Is(err, registry.ErrUnsettled)
}

// exclusively runs a callback, or a call that must cause none before it returns (C1).
func (w *world) exclusively(what string, fn func()) {
	if w.inside {
		w.fail("%s came inside a call or another callback", what)
		return
	}
	w.inside = true
	defer func() { w.inside = false }()
	fn()
}

func (w *world) turn(limit time.Duration) {
	w.idle, w.nap = false, 0
	if w.stopping && w.Now() >= w.stopBy && w.alive() {
		w.overtime++
		if w.overtime > 1 {
			w.fail("the loop outlived its shutdown timeout") // G8
		}
	}
	w.othersBusy = w.concurrent && (slices.ContainsFunc(w.sessions, (*session).hasGoroutine) ||
		slices.ContainsFunc(w.udpSessions, func(s *udpSession) bool { return s.sender != nil }))
	rebuilds := w.loop.Stats().Rebuilds
	w.stepper.Turn(limit)
	w.idle = w.idle && w.loop.Stats().Rebuilds == rebuilds // A rebuild's own wait is no sleep.
	w.letOthersRest()
	if err := w.Breaches(); err != nil {
		w.fail("the seam's contract was broken: %v", err)
	}
}

func (w *world) play() {
	w.boot()
	w.listen()
	w.peerDials()
	if w.hasUDP {
		w.openUDP()
	}
	for range 20 + w.IntN(200) {
		if w.failure != "" || !w.alive() {
			break
		}
		pick(w, w.steps...).do(w)
		for _, s := range w.sessions { // Left to chance, few handshakes would end.
			if s.secure != nil && s.secure.shaking && w.chance(0.5) {
				s.peerReads(w.machine.SocketBuffer)
			}
		}
	}
	if w.chance(0.7) {
		w.checkProgress()
	}
	w.shutDown()
	for turns := 0; w.alive() && w.failure == ""; turns++ {
		if turns == maxTurns {
			w.fail("the loop spins while shutting down")
		}
		start := w.Now()
		w.turn(selector.Forever)
		if !w.peersRead() && w.resting() {
			w.Advance(w.stepper.NextDeadline() - w.Now())
		}
		if w.idle && w.Now()-start >= shortestDelay { // It has slept. The shutdown's timeout bounds how often.
			turns = 0
		}
	}
}
