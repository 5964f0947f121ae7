package conformance

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
)

func (r *rig) unacknowledged(fd int) int {
	n, err := r.Unacknowledged(fd)
	r.NoError(err)
	return n
}

// calling holds the scenarios of selector.System.
var calling = map[string]func(*rig){
	"EndsAgreeOnAddresses": func(r *rig) {
		near, far := r.pair()
		address := func(addr selector.Address, err error) selector.Address {
			r.NoError(err)
			return addr
		}
		r.Equal(r.address, address(r.LocalAddress(near.fd)))
		r.Equal(r.address, address(r.PeerAddress(far)))
		r.Equal(address(r.LocalAddress(far)), address(r.PeerAddress(near.fd)))
		if r.kind == selector.Unix {
			r.Zero(address(r.LocalAddress(far)), "an unnamed socket has no path")
		}
	},

	"AcceptDoesNotWait": func(r *rig) {
		for _, shared := range []bool{false, true} {
			_, _, err := r.Accept(r.listener, shared)
			r.ErrorIs(err, syscall.EAGAIN)
		}
		r.False(r.Readable(r.listener))
		near, _ := r.pair()
		r.CheckFlags(near.fd)
	},

	// C14
	"UnacknowledgedFollowsThePeer": func(r *rig) {
		near, far := r.pair()
		r.Zero(r.unacknowledged(near.fd))
		r.clog(near, noise(1, 256<<10))
		r.settle()
		r.Positive(r.unacknowledged(near.fd))
		r.work("all is acknowledged", func() bool { r.take(far, nil); return r.unacknowledged(near.fd) == 0 })
	},

	// C17
	"ReadableTellsOfInputAndOfItsEnd": func(r *rig) {
		near, far := r.pair()
		r.False(r.Readable(near.fd))
		said := r.say(far, "ready")
		r.work("it is readable", func() bool { return r.Readable(near.fd) })
		r.hear(near.fd, said)
		r.False(r.Readable(near.fd))
		r.NoError(r.CloseWrite(far))
		r.work("it is readable again", func() bool { return r.Readable(near.fd) })
	},

	// C27
	"DuplicateOutlivesTheOriginalAndIsReadyAsItWouldBe": func(r *rig) {
		far := r.dial(r.address)
		original := r.acceptNow(r.listener)
		fd, err := r.DuplicatePollable(sim.Descriptor(original))
		r.NoError(err)
		near := r.attach(r.own(fd), selector.Polled)
		r.close(original)
		r.Equal(selector.Writable, r.Ready(fd, either))
		near.poll(selector.Readable)
		r.quiet()
		r.say(far, "ready")
		near.expectReady(selector.Readable)
		r.Equal(selector.Readable, r.Ready(fd, selector.Readable))
		r.reset(near, far)
		r.work("it has hung up", func() bool { return r.Ready(fd, selector.Writable) == selector.Writable|selector.HangUp })
	},

	// C14
	"StopLingeringLeavesAReset": func(r *rig) {
		near, _ := r.pair()
		r.False(r.StopLingering(near.fd))
		r.NoError(r.ResetOnClose(near.fd))
		r.True(r.StopLingering(near.fd))
		r.True(r.StopLingering(near.fd))
	},

	// C15
	"CloseWriteToAPeerThatClosedInGoodOrder": func(r *rig) {
		near, far := r.pair()
		r.close(far)
		r.work("the end has come", func() bool { return r.Readable(near.fd) })
		r.NoError(r.CloseWrite(near.fd))
	},

	// C15
	"CloseWriteEndsOneDirection": func(r *rig) {
		near, far := r.pair()
		said := r.say(near.fd, "goodbye")
		r.NoError(r.CloseWrite(near.fd))
		var got []byte
		r.work("the stream ends", func() (ended bool) { got, ended = r.take(far, got); return ended })
		r.sameBytes(said, got)
		near.receive()
		near.expect(r.say(far, "still listening"))
	},

	"HeldFileIsReadAndSentFromTheOffsetToTheEnd": func(r *rig) {
		content, path := noise(2, 300_000), filepath.Join(r.t.TempDir(), "file")
		r.NoError(os.WriteFile(path, content, 0o600))
		f, err := os.Open(path)
		r.NoError(err)
		file, release, err := r.HoldFile(f)
		r.NoError(err)
		defer release()
		r.NoError(f.Close())

		tail := make([]byte, 100)
		for _, left := range []int{10, 0} {
			n, err := r.ReadFile(file, tail, int64(len(content)-left))
			r.NoError(err)
			r.sameBytes(content[len(content)-left:], tail[:n])
		}

		near, far := r.pair()
		const start, limit = 1000, 50_000
		offset, got := start, []byte(nil)
		r.work("the file has ended", func() bool {
			got, _ = r.take(far, got)
			n, err := r.SendFile(near.fd, file, int64(offset), limit)
			if errors.Is(err, syscall.EAGAIN) {
				return false
			}
			r.NoError(err)
			r.LessOrEqual(n, limit)
			offset += n
			return n == 0
		})
		r.sameBytes(content[start:start+len(got)], got)
		r.hear(far, content[start+len(got):])
	},
}
