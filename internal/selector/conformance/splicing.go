package conformance

import (
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

func (r *rig) pipe() selector.Pipe {
	p, err := r.NewPipe()
	r.NoError(err)
	return p
}

// spliceSome waits until a Splice takes something, or fails.
func (r *rig) spliceSome(p selector.Pipe, to, from, limit int) (s selector.Spliced) {
	r.work("a splice has a result", func() bool {
		s = p.Splice(to, from, limit)
		return s.Sent+len(s.Rest) > 0 || s.ReadErr != nil
	})
	return s
}

// splicing holds the scenarios of selector.Pipe.
var splicing = map[string]func(*rig){
	"SpliceKeepsOrderAndHandsBackWhatDoesNotFit": func(r *rig) {
		p := r.pipe()
		defer func() { r.NoError(p.Close()) }()
		from, sender := r.pair()
		to, reader := r.pair()
		const limit = 50_000
		data := noise(1, 16<<20)
		unsent, sent := data, 0
		var s selector.Spliced
		for len(s.Rest) == 0 {
			r.work("there is input", func() bool { unsent = r.offer(sender, unsent); return r.Readable(from.fd) })
			s = r.spliceSome(p, to.fd, from.fd, limit)
			r.NoError(s.ReadErr)
			r.NoError(s.WriteErr)
			r.LessOrEqual(s.Sent+len(s.Rest), limit)
			sent += s.Sent
		}
		r.sameBytes(data[sent:][:len(s.Rest)], s.Rest)
		r.hear(reader, data[:sent])
	},

	"SpliceLeavesTheEndOfTheStreamToReceive": func(r *rig) {
		p := r.pipe()
		defer func() { r.NoError(p.Close()) }()
		from, sender := r.pair()
		to, _ := r.pair()
		r.Zero(p.Splice(to.fd, from.fd, 100))
		r.NoError(r.CloseWrite(sender))
		from.poll(selector.Readable)
		from.expectReady(selector.Readable)
		r.Zero(p.Splice(to.fd, from.fd, 100))
		from.receive()
		r.Zero(from.finish(selector.Receive).Errno)
	},

	"BytesForADeadPeerNeverReachTheNext": func(r *rig) {
		p := r.pipe()
		defer func() { r.NoError(p.Close()) }()
		from, sender := r.pair()
		dead, gone := r.pair()
		r.reset(dead, gone)
		dead.poll(selector.Failed)
		dead.finish(selector.Poll)
		for range 2 { // The second raises SIGPIPE.
			r.say(sender, "x")
			s := r.spliceSome(p, dead.fd, from.fd, 100)
			r.Equal("x", string(s.Rest))
			r.NoError(s.ReadErr)
			r.work("the failure shows", func() bool {
				if s.WriteErr == nil {
					r.say(sender, "x")
					s = r.spliceSome(p, dead.fd, from.fd, 100)
				}
				return s.WriteErr != nil
			})
		}
		to, reader := r.pair()
		for s := (selector.Spliced{}); s.Sent == 0; {
			r.say(sender, "y")
			s = r.spliceSome(p, to.fd, from.fd, 100)
		}
		r.hear(reader, []byte("y"))
	},

	"SpliceTakesTheErrorOfAReset": func(r *rig) {
		p := r.pipe()
		defer func() { r.NoError(p.Close()) }()
		from, sender := r.pair()
		to, _ := r.pair()
		r.reset(from, sender)
		r.ErrorIs(r.spliceSome(p, to.fd, from.fd, 100).ReadErr, syscall.ECONNRESET)
	},

	"PipeNeedsDescriptors": func(r *rig) {
		r.WithoutDescriptors(func() {
			_, err := r.NewPipe()
			r.ErrorIs(err, syscall.EMFILE)
		})
	},
}
