package conformance

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/testkit"
)

// crowd is a number of connections that overwhelms a selector with tiny queues.
const crowd = 100

// noise returns n bytes that differ from seed to seed and never repeat.
func noise(seed, n int) []byte {
	p := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(p)
	return p
}

func (r *rig) sameBytes(want, got []byte) {
	r.t.Helper()
	r.Equal(len(want), len(got), "length of the stream")
	r.True(bytes.Equal(want, got), "the stream was altered")
}

// own has fd closed at the end of the scenario.
func (r *rig) own(fd int) int {
	r.False(r.open[fd], "descriptor %d was handed out twice", fd)
	r.open[fd] = true
	return fd
}

func (r *rig) close(fd int) {
	delete(r.open, fd)
	r.NoError(r.Close(fd))
}

func (r *rig) listen() (int, selector.Address) {
	fd, addr := r.Listener(r.kind)
	return r.own(fd), addr
}

func (r *rig) socket(peer selector.Address) int {
	fd, err := r.Socket(peer)
	r.NoError(err)
	return r.own(fd)
}

func (r *rig) dial(addr selector.Address) int {
	fd := r.socket(addr)
	r.NoError(r.Connect(fd, addr))
	r.retry("connected", syscall.EINPROGRESS, func() error { return r.Connected(fd) })
	return fd
}

// retry repeats a call, without turning the selector, while it answers notYet.
func (r *rig) retry(what string, notYet error, call func() error) {
	r.t.Helper()
	var err error
	testkit.Eventually(r.t, what, func() bool { err = call(); return !errors.Is(err, notYet) })
	r.NoError(err)
}

func (r *rig) acceptNow(listener int) (fd int) {
	fd, _ = r.acceptPeer(listener)
	return fd
}

func (r *rig) acceptPeer(listener int) (fd int, peer selector.Address) {
	r.retry("accepted", syscall.EAGAIN, func() (err error) { fd, peer, err = r.Accept(listener, false); return err })
	return r.own(fd), peer
}

// pair returns an attached end of a new connection, and its far end.
func (r *rig) pair() (near *end, far int) {
	far = r.dial(r.address)
	return r.attach(r.acceptNow(r.listener), r.kind), far
}

// offer writes what fd takes of p now, and returns the rest.
func (r *rig) offer(fd int, p []byte) []byte {
	if len(p) == 0 {
		return nil
	}
	n, err := r.Write(fd, [][]byte{p})
	if errors.Is(err, syscall.EAGAIN) {
		return p
	}
	r.NoError(err)
	return p[n:]
}

// say writes a few bytes, which need no reader to make room.
func (r *rig) say(fd int, text string) []byte {
	rest := []byte(text)
	testkit.Eventually(r.t, "written", func() bool { rest = r.offer(fd, rest); return len(rest) == 0 })
	return []byte(text)
}

// take appends to p what has arrived on fd, and tells whether the stream ended.
func (r *rig) take(fd int, p []byte) (_ []byte, ended bool) {
	var piece [16 << 10]byte
	for {
		n, err := r.Read(fd, piece[:])
		if errors.Is(err, syscall.EAGAIN) {
			return p, false
		}
		r.NoError(err)
		if n == 0 {
			return p, true
		}
		p = append(p, piece[:n]...)
	}
}

// hear reads until as many bytes as want have come, and compares them.
func (r *rig) hear(fd int, want []byte) {
	r.t.Helper()
	var got []byte
	r.work("the far end has the bytes", func() bool { got, _ = r.take(fd, got); return len(got) >= len(want) })
	r.sameBytes(want, got)
}

// reset closes far so that near is reset. A Unix socket needs unread input for that.
func (r *rig) reset(near *end, far int) {
	r.say(near.fd, "unread")
	r.NoError(r.ResetOnClose(far))
	r.close(far)
}

// clog sends until a Send stays in flight, and returns what was taken before it.
// That Send is of block.
func (r *rig) clog(e *end, block []byte) (taken []byte) {
	for {
		e.send(block)
		for range 10 {
			if e.busy(selector.Send) {
				r.turn(500 * time.Microsecond) // Acknowledgements may yet make room.
			}
		}
		if e.busy(selector.Send) {
			return taken
		}
		r.Zero(e.final[selector.Send].Errno)
		taken = append(taken, block[:e.final[selector.Send].N]...)
	}
}
