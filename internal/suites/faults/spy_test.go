package faults

import (
	"runtime/metrics"
	"slices"
	"testing/synctest"
	"time"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
)

// spy is the kernel as the loop has it. It tells the model what no callback does.
type spy struct {
	*sim.Kernel
	w *world
}

// Accept marks the moment when the loop takes up an accepted connection.
func (k spy) Accept(listener int, shared bool) (fd int, peer selector.Address, err error) {
	fd, peer, err = k.Kernel.Accept(listener, shared)
	if err == nil {
		k.w.byPeer[*k.PeerOf(fd)].takeUp()
	}
	return fd, peer, err
}

// LocalAddress does the same for a dialled one.
func (k spy) LocalAddress(fd int) (selector.Address, error) {
	peer := k.PeerOf(fd)
	if i := slices.IndexFunc(k.w.sessions, func(s *session) bool {
		return s.peer == nil && s.server != nil && s.server.Address() == peer.Address()
	}); i >= 0 {
		k.w.sessions[i].meet(peer)
		k.w.sessions[i].takeUp()
	}
	return k.Kernel.LocalAddress(fd)
}

// ResetOnClose marks the moment of an abort, which OnClose may trail.
func (k spy) ResetOnClose(fd int) error {
	k.noteTimeout(fd)
	return k.Kernel.ResetOnClose(fd)
}

// Unacknowledged does the same for a timeout that resets nobody.
func (k spy) Unacknowledged(fd int) (int, error) {
	k.noteTimeout(fd)
	return k.Kernel.Unacknowledged(fd)
}

func (k spy) noteTimeout(fd int) {
	if peer := k.PeerOf(fd); peer != nil && k.w.byPeer[*peer] != nil {
		s := k.w.byPeer[*peer]
		s.timeoutWasDue = s.mayTimeOut()
	}
}

// Close notes what the kernel is left to do alone.
func (k spy) Close(fd int) error {
	if peer := k.PeerOf(fd); peer != nil && k.w.byPeer[*peer] != nil {
		s := k.w.byPeer[*peer]
		unsent, _ := k.Kernel.Unacknowledged(fd)
		s.leftToKernel, s.talkedOn = unsent > 0, peer.Untaken()+peer.Unacknowledged() > 0
	}
	return k.Kernel.Close(fd)
}

func (k spy) Now() time.Duration {
	k.w.letOthersRest()
	return k.Kernel.Now()
}

func (k spy) NewSelector() (selector.Selector, error) {
	sel, err := k.Kernel.NewSelector()
	return spySelector{sel, k.w}, err
}

type spySelector struct {
	selector.Selector
	w *world
}

func (s spySelector) Next() *selector.Completion {
	s.w.batches = 0
	s.w.letOthersRest()
	return s.Selector.Next()
}

// letOthersRest gives the work of other goroutines a fixed place in the schedule.
func (w *world) letOthersRest() {
	if w.concurrent && w.loop != nil && w.loop.InLoop() && w.othersBusy && !alone() {
		synctest.Wait()
	}
}

// alone reports whether the caller seems to be the only goroutine with work. Asking
// is far cheaper than waiting, which costs a locked goroutine two thread switches.
func alone() bool {
	counts := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}, {Name: "/sched/goroutines/running:goroutines"}}
	metrics.Read(counts)
	return counts[0].Value.Uint64()+counts[1].Value.Uint64() <= 1
}
