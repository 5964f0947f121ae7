package http1

import (
	"bytes"
	"cmp"
	"io"
	"sync"

	"github.com/ringloop/ringloop/reactor"
)

// A pipe's limits are the defaults of a reactor.Conn.
const (
	pipeLowWater  = 32 << 10
	pipeHighWater = 64 << 10
	pipeLimit     = 64 << 20
)

// pipe carries a response from the loop, which never waits, to one goroutine.
type pipe struct {
	onRoom func() // Called by the reader, when becomeWritable is worth trying.

	mu         sync.Mutex
	changed    sync.Cond
	queued     bytes.Buffer
	tail       io.Reader // Follows queued.
	err        error
	unwritable bool
}

func newPipe(onRoom func()) *pipe {
	p := &pipe{onRoom: onRoom}
	p.changed.L = &p.mu
	return p
}

func (p *pipe) write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.changed.Signal()
	if p.err == nil && p.queued.Len()+len(data) > pipeLimit {
		p.err = reactor.ErrOutputFull
	}
	if p.err != nil {
		return 0, p.err
	}
	p.unwritable = p.unwritable || p.queued.Len()+len(data) > pipeHighWater
	return p.queued.Write(data)
}

func (p *pipe) writable() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.unwritable && p.err == nil
}

func (p *pipe) becomeWritable() (changed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	changed = p.unwritable && p.queued.Len() < pipeLowWater
	p.unwritable = p.unwritable && !changed
	return changed
}

func (p *pipe) footprint() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queued.Cap()
}

// endWith has the reader meet tail after what is queued. The first call counts.
func (p *pipe) endWith(tail io.Reader) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tail = cmp.Or(p.tail, tail)
	p.changed.Signal()
}

// close drops what is queued.
func (p *pipe) close(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = cmp.Or(p.err, err)
	p.changed.Signal()
}

func (p *pipe) Read(into []byte) (int, error) {
	p.mu.Lock()
	for p.err == nil && p.queued.Len() == 0 && p.tail == nil {
		p.changed.Wait()
	}
	n, _ := p.queued.Read(into) // Its only error says that it is empty.
	err, tail, room := p.err, p.tail, p.unwritable && p.queued.Len() < pipeLowWater
	p.mu.Unlock()
	switch {
	case err != nil:
		return 0, err
	case n == 0 && tail != nil:
		return tail.Read(into)
	case room:
		p.onRoom()
	}
	return n, nil
}
