// Package sim implements the seam on a simulated kernel: stream and UDP sockets
// in memory, a fake clock, scripted selector trouble and seeded faults. Files are real.
//
// A [Kernel] is the [selector.System] of one loop and makes its selectors. A
// test plays the other end of each connection through a [Peer], and of
// UDP through a [UDPPeer]. The kernel records each breach of the seam's contract,
// for [Kernel.Audit] to report.
//
// Everything is safe from any goroutine. Driven from just one, the same calls
// with the same seed give the same results.
package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ringloop/ringloop/internal/selector"
)

// Config describes a Kernel. In the zero value nothing goes wrong, a wait with
// a timeout jumps the clock to its end, and a wait without one blocks until
// another goroutine ends it.
type Config struct {
	// HoldClock keeps waits from moving the clock: they last until Advance does.
	HoldClock bool
	// NeverBlock ends a wait with ErrInterrupted where it would have needed
	// another goroutine, so that a test can step a loop on its own.
	NeverBlock bool

	SocketBuffer   int // Bytes in a socket's send buffer, and in its receive buffer; 64 KiB if zero.
	Buffers        int // Receive buffers that a selector can lend at once; 64 if zero.
	BufferSize     int // Bytes in each of those; 16 KiB if zero.
	MaxDescriptors int // Open descriptors at which EMFILE begins; 65,536 if zero.

	Seed   uint64
	Faults Faults
}

// Epoch is what the clock of a new Kernel reads.
const Epoch = time.Second

// maxBreaches bounds the record of breaches. Later ones are dropped.
const maxBreaches = 16

// Kernel is a simulated kernel, as one loop sees it.
type Kernel struct {
	mu      sync.Mutex
	changed sync.Cond // Something happened that may end a wait.
	cfg     Config
	rand    *rand.Rand
	now     time.Duration

	descriptors []*socket // By number, less firstDescriptor.
	open        int
	listeners   map[selector.Address]*socket
	udpPorts    map[netip.AddrPort]*udpSocket
	lastPort    uint16
	heldFiles   int
	openFiles   atomic.Int32 // Of OpenFile.
	disk        drive
	preloads    preloads
	pipes       int
	spliced     int // Bytes that pipes have sent.
	netConns    []*NetConn
	lentBatch   []selector.Incoming // The last result of ReceiveDatagrams.

	selectors []*Selector // Those not yet closed.
	abandoned []*operation
	script    script
	woken     bool
	released  bool
	breaches  []error
}

var _ selector.System = (*Kernel)(nil)

// New returns a kernel with no descriptor open.
func New(cfg Config) *Kernel {
	cfg.SocketBuffer = cmp.Or(cfg.SocketBuffer, 64<<10)
	cfg.Buffers = cmp.Or(cfg.Buffers, 64)
	cfg.BufferSize = cmp.Or(cfg.BufferSize, 16<<10)
	cfg.MaxDescriptors = cmp.Or(cfg.MaxDescriptors, 1<<16)
	k := &Kernel{
		cfg:       cfg,
		rand:      rand.New(rand.NewPCG(cfg.Seed, 0)), //nolint:gosec // Schedules must replay.
		now:       Epoch,
		listeners: make(map[selector.Address]*socket),
		udpPorts:  make(map[netip.AddrPort]*udpSocket),
	}
	k.changed.L = &k.mu
	return k
}

func (k *Kernel) lock() { k.mu.Lock() }

// unlock lets a waiting selector look again, since almost any call can end its wait.
func (k *Kernel) unlock() {
	k.changed.Broadcast()
	k.mu.Unlock()
}

// Now reads the fake clock.
func (k *Kernel) Now() time.Duration {
	k.lock()
	defer k.unlock()
	return k.now
}

// Advance moves the clock forward. A callback calls it to seem to take time.
func (k *Kernel) Advance(d time.Duration) {
	k.lock()
	defer k.unlock()
	k.now += max(d, 0)
}

// Wake ends the current wait, or else the next Select.
func (k *Kernel) Wake() {
	k.lock()
	defer k.unlock()
	k.script.wakes++
	k.woken = true
}

// Release marks the kernel as given up by its loop.
func (k *Kernel) Release() error {
	k.lock()
	defer k.unlock()
	if k.released {
		k.breach("Release called twice")
	}
	k.released = true
	return nil
}

func (k *Kernel) breach(format string, args ...any) {
	if len(k.breaches) < maxBreaches {
		k.breaches = append(k.breaches, fmt.Errorf(format, args...))
	}
}

// Breaches returns the breaches of the seam's contract so far, or nil.
func (k *Kernel) Breaches() error {
	k.lock()
	defer k.unlock()
	return errors.Join(k.breaches...)
}

// Audit returns the breaches and all that has not been given back: descriptors,
// files, selectors and the kernel itself. Call it once the loop has ended.
func (k *Kernel) Audit() error {
	k.lock()
	defer k.unlock()
	for _, op := range k.abandoned {
		op.checkBytes(k)
	}
	k.abandoned = nil
	errs := append([]error(nil), k.breaches...)
	if k.open > 0 {
		errs = append(errs, fmt.Errorf("descriptors left open: %d", k.open))
	}
	if held := k.heldFiles + int(k.openFiles.Load()); held > 0 {
		errs = append(errs, fmt.Errorf("files left held: %d", held))
	}
	if len(k.selectors) > 0 {
		errs = append(errs, fmt.Errorf("selectors left open: %d", len(k.selectors)))
	}
	if !k.released {
		errs = append(errs, errors.New("system never released"))
	}
	return errors.Join(errs...)
}
