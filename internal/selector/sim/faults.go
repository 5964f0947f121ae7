package sim

import "syscall"

// Faults gives the chance, from 0 to 1, of each mishap at each opportunity. All
// of them are within the seam's contract.
type Faults struct {
	ShortSend     float64 // A send or write takes less than there is room for.
	FullSocket    float64 // A write, or a send of datagrams, gives EAGAIN although there is room.
	FailedSend    float64 // A send or write finds that the connection has timed out.
	Reset         float64 // A receive finds that the network has reset the connection.
	ShortBatch    float64 // A call moves fewer datagrams than it could.
	Merge         float64 // A datagram is received in one message with the one before, as by UDP_GRO.
	RefusedRun    float64 // A run of datagrams is refused, although each could leave alone.
	ShortReceive  float64 // A piece of the stream is cut early.
	StuckSplice   float64 // A splice takes nothing from a readable socket, as at an urgent byte.
	ColdFile      float64 // Part of a file is not in the page cache.
	NoBuffers     float64 // A receive finds the pool empty.
	Eager         float64 // An operation runs inside the call that starts it.
	Late          float64 // An operation, or a result that it already has, misses a batch.
	Reorder       float64 // A batch interleaves its operations at random.
	CancelLoses   float64 // An operation goes on for another round after Cancel.
	NoDescriptors float64 // Accepting or making a socket gives EMFILE.
	Signal        float64 // A wait ends with ErrInterrupted.
	ShortFile     float64 // A buffered read or write of a file moves only some of its bytes.
	BadDisk       float64 // A read, write or sync of a file gives EIO.
	FullDisk      float64 // A write or sync gives ENOSPC.
	SlowDisk      float64 // A file operation takes up to five seconds.
	DeclineFile   float64 // A selector leaves a file operation to the workers, at once or after trying.
}

// SetFaults replaces the faults of the Config.
func (k *Kernel) SetFaults(f Faults) {
	k.lock()
	defer k.unlock()
	k.cfg.Faults = f
}

func (k *Kernel) chance(p float64) bool { return p > 0 && k.rand.Float64() < p }

// shorten returns n, or with chance p some smaller count that is not zero.
func (k *Kernel) shorten(n int, p float64) int {
	if n > 1 && k.chance(p) {
		return 1 + k.rand.IntN(n-1)
	}
	return n
}

// sever, with chance p, breaks s's connection as the network might.
func (k *Kernel) sever(s *socket, p float64, errno syscall.Errno) {
	if s.state == connected && k.chance(p) {
		s.severed, s.peer.severed = true, true
		s.fail(errno)
		s.peer.fail(syscall.ECONNRESET)
	}
}
