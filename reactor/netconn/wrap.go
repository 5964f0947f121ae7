package netconn

import (
	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/reactor"
)

// Wrap makes a [net.Conn] of c, which stays on its loop and from now on reads while it is
// unwritable. Call it only on that loop, from OnOpen on. Any goroutine may use nc.
//
// nc learns of input and endings from feed. Give that to SetHandler, or call its methods from
// your own handler, on the loop, to choose what nc reads:
//
//   - OnData copies all of its input. Once 128 KiB wait for Read, it pauses c as HoldRead
//     does, until Read has taken half of them or OnEOF or OnClose comes.
//   - OnEOF and OnShutdown end nc's input. OnEOF's rest is not part of it.
//   - OnClose makes Write fail with its error, and Read once it has returned what was waiting.
//     It must come when the connection ends. It may also come earlier, and the first call counts.
//
// nc's Close and CloseWrite are those of c, even after an early OnClose.
func Wrap(c *reactor.Conn) (nc *Conn, feed reactor.Handler) {
	h := handler{Conn: newConn(options{piece: min(maxPiece, hook.MaxOutput(c))})}
	h.OnOpen(c)
	h.network = h.remote.Network()
	c.SetWhenUnwritable(reactor.KeepReading)
	return h.Conn, feeder{h}
}

// feeder is a handler whose caller may be another handler, which cannot offer input twice.
type feeder struct{ handler }

func (feeder) OnOpen(*reactor.Conn) {}

func (f feeder) OnData(_ *reactor.Conn, in []byte) (used int) {
	f.mu.Lock()
	defer f.wakeReadersAndUnlock()
	if !f.takesInput() {
		f.setAside(in)
	} else if len(in) > 0 {
		f.inputBuffer().Write(in)
		if f.input.Len() >= readAhead {
			f.pause()
		}
	}
	return len(in)
}

func (f feeder) OnEOF(inner *reactor.Conn, rest []byte) {
	f.handler.OnEOF(inner, rest)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.endPause() // What follows is the caller's.
}

func (f feeder) OnClose(inner *reactor.Conn, err error) {
	var rest []byte
	if hook.Handler(inner) == f { // Otherwise the caller chooses what is read.
		rest = inner.Unused()
	}
	f.end(rest, err)
}
