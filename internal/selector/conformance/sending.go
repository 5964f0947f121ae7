package conformance

import (
	"bytes"
	"slices"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// echo makes e send back what it receives, starting each Send inside the batch.
func (e *end) echo() {
	sent := 0
	e.react = func(c *selector.Completion) {
		e.r.Zero(c.Errno)
		if c.Op == selector.Send {
			sent += c.N
		}
		if !e.busy(selector.Send) && sent < len(e.received) {
			lent := *c
			e.send(e.received[sent:])
			e.r.True(c.Slot == lent.Slot && c.Op == lent.Op && bytes.HasSuffix(e.received, c.Data),
				"starting a Send spoilt the lent completion")
		}
	}
	e.receive()
}

func (r *rig) echoes(connections, size int) {
	type client struct {
		fd                int
		stream, rest, got []byte
	}
	clients := make([]client, connections)
	for i := range clients {
		near, far := r.pair()
		near.echo()
		stream := noise(i, size)
		clients[i] = client{fd: far, stream: stream, rest: stream}
	}
	r.work("every echo is back", func() bool {
		done := true
		for i := range clients {
			if c := &clients[i]; len(c.got) < size {
				c.rest = r.offer(c.fd, c.rest)
				c.got, _ = r.take(c.fd, c.got)
				done = false
			}
		}
		return done
	})
	for _, c := range clients {
		r.sameBytes(c.stream, c.got)
	}
	r.await("every Send has completed", func() bool {
		return !slices.ContainsFunc(r.ends, func(e *end) bool { return e.busy(selector.Send) })
	})
	r.quiet()
}

var sending = map[string]func(*rig){
	"SendKeepsTheBytesNotTheVector": func(r *rig) {
		for _, count := range []int{1, 2, selector.MaxVector} {
			near, far := r.pair()
			stream := noise(count, 7*count)
			bufs := slices.Collect(slices.Chunk(stream, 7))
			near.send(bufs...)
			for i := range bufs {
				bufs[i] = []byte("not this")
			}
			c := near.finish(selector.Send)
			r.Zero(c.Errno)
			r.hear(far, stream[:c.N])
		}
	},

	"CrowdOfVectorsStayApart": func(r *rig) {
		fars := make([]int, crowd)
		for i := range fars {
			_, fars[i] = r.pair()
		}
		for i, near := range r.ends {
			near.send(slices.Collect(slices.Chunk(noise(i, 300), 5+i))...)
		}
		for i, near := range r.ends {
			c := near.finish(selector.Send)
			r.Zero(c.Errno)
			r.hear(fars[i], noise(i, 300)[:c.N])
		}
	},

	"SendWaitsForRoom": func(r *rig) {
		for _, halfClosed := range []bool{false, true} {
			near, far := r.pair()
			if halfClosed {
				r.NoError(r.CloseWrite(far))
			}
			block := noise(1, 256<<10)
			taken := r.clog(near, block)
			var got []byte
			r.work("the Send completes", func() bool { got, _ = r.take(far, got); return !near.busy(selector.Send) })
			c := near.final[selector.Send]
			r.Zero(c.Errno)
			taken = append(taken, block[:c.N]...)
			r.sameBytes(taken[:len(got)], got)
			r.hear(far, taken[len(got):])
		}
	},

	"CancelledSendTellsExactlyWhatLeft": func(r *rig) {
		near, far := r.pair()
		r.NoError(r.CloseWrite(far)) // Which leaves the socket forever ready, though not for this.
		block := noise(2, 256<<10)
		taken := r.clog(near, block)
		near.cancel(selector.Send)
		if c := near.finish(selector.Send); c.Errno == 0 {
			taken = append(taken, block[:c.N]...)
		} else {
			r.Equal(syscall.ECANCELED, c.Errno)
		}
		r.NoError(r.CloseWrite(near.fd))
		r.hear(far, taken)
		r.work("the stream ends", func() bool {
			extra, ended := r.take(far, nil)
			r.Empty(extra)
			return ended
		})
	},

	"ReceiveGoesOnBesideAWaitingSend": func(r *rig) {
		near, far := r.pair()
		r.clog(near, noise(3, 256<<10))
		near.receive()
		near.expect(r.say(far, "one"))
		near.cancel(selector.Send)
		near.finish(selector.Send)
		r.say(far, "two")
		near.expect([]byte("onetwo"))
	},

	"ResetEndsAWaitingSend": func(r *rig) {
		near, far := r.pair()
		block := noise(4, 256<<10)
		r.clog(near, block)
		r.close(far)
		for near.finish(selector.Send).Errno == 0 {
			near.send(block)
		}
		r.Contains([]syscall.Errno{syscall.ECONNRESET, syscall.EPIPE}, near.final[selector.Send].Errno)
		near.send(block)
		r.Equal(syscall.EPIPE, near.finish(selector.Send).Errno)
	},

	"SendGoesOnAfterThePeerHalfCloses": func(r *rig) {
		near, far := r.pair()
		r.NoError(r.CloseWrite(far))
		near.receive()
		r.Zero(near.finish(selector.Receive).Errno)
		near.send([]byte("!"))
		r.hear(far, []byte("!"))
	},

	"LongEchoIsIntact":     func(r *rig) { r.echoes(2, 1<<20) },
	"CrowdOfEchoesReturns": func(r *rig) { r.echoes(crowd, 5000) },
}
