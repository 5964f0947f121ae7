package sim

import (
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// pipe implements [selector.Pipe]. Like a real one, it counts as two descriptors.
type pipe struct {
	k      *Kernel
	closed bool
}

// NewPipe implements [selector.Streams].
func (k *Kernel) NewPipe() (selector.Pipe, error) {
	k.lock()
	defer k.unlock()
	if k.outOfDescriptors() {
		return nil, syscall.EMFILE
	}
	k.open += 2
	k.pipes++
	return &pipe{k: k}, nil
}

// Pipes returns how many pipes are open, and how many bytes all pipes have sent.
func (k *Kernel) Pipes() (open, spliced int) {
	k.lock()
	defer k.unlock()
	return k.pipes, k.spliced
}

func (p *pipe) Splice(to, from, limit int) (s selector.Spliced) {
	var taken []byte
	taken, s.ReadErr = call(p.k, "Splice", from, func(source *socket) ([]byte, syscall.Errno) { return p.take(source, limit) })
	if len(taken) == 0 {
		return s
	}
	s.Sent, s.WriteErr = call(p.k, "Splice", to, func(sink *socket) (int, syscall.Errno) {
		n, errno := p.k.write(sink, [][]byte{taken})
		p.k.spliced += n
		return n, unlessEAGAIN(errno)
	})
	s.Rest = taken[s.Sent:]
	return s
}

func (p *pipe) take(s *socket, limit int) ([]byte, syscall.Errno) {
	k := p.k
	if p.closed {
		k.breach("Splice through a closed pipe")
	}
	if s.attached != nil && s.attached.find(selector.Receive) != nil {
		k.breach("Splice from slot %d while a Receive is in flight", s.attached.slot)
	}
	if k.chance(k.cfg.Faults.StuckSplice) {
		return nil, 0
	}
	k.sever(s, k.cfg.Faults.Reset, syscall.ECONNRESET)
	taken, errno := s.read(k.shorten(min(limit, selector.MaxSplice), k.cfg.Faults.ShortReceive))
	return taken, unlessEAGAIN(errno)
}

func (p *pipe) Close() error {
	k := p.k
	k.lock()
	defer k.unlock()
	if p.closed {
		k.breach("a pipe was closed twice")
	}
	p.closed = true
	k.open -= 2
	k.pipes--
	return nil
}

func unlessEAGAIN(errno syscall.Errno) syscall.Errno {
	if errno == syscall.EAGAIN {
		return 0
	}
	return errno
}
