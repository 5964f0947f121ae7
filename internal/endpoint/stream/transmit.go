package stream

import (
	"os"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// transmit starts the next send. With only one in flight, bytes cannot be reordered.
func (c *Conn) transmit() {
	awaitsRoom := c.entry.InFlight(selector.Poll) && !c.pollsPeer()
	if !awaitsRoom && !c.entry.InFlight(selector.Send) && c.output != outputFailed && !c.closed() {
		c.stage().transmit()
	}
}

// transmitInClear sends up to limit bytes of the queue, or else a piece of the file that is next.
func (c *Conn) transmitInClear(limit int64) {
	if file := c.nextFile(); file != nil {
		if file.at == c.sent {
			c.transmitFile(file)
			return
		}
		limit = min(limit, file.at-c.sent)
	}
	c.send(c.out.Front(c.site.vector[:0], int(limit)))
}

func (c *Conn) send(bufs [][]byte) {
	if len(bufs) > 0 {
		c.entry.Send(bufs)
		for i := range bufs { // The scratch must not keep shared bytes alive.
			bufs[i] = nil
		}
	}
}

func (c *Conn) sendEnded(result *selector.Completion) {
	switch result.Errno {
	case 0:
		c.site.bytesWritten += uint64(result.N)
		c.noteSent(c.stage().transmitted(result.N))
		// The rest waits for the end of the turn, so that a fast reader cannot hold the loop.
		if c.sent < c.written || c.drainDue() || c.refusesWrites() {
			c.needFlush()
		}
	case syscall.ECANCELED:
		c.needFlush()
	default:
		c.socketFailed(os.NewSyscallError("write", result.Errno))
		c.needFlush()
	}
	if c.input == inputEndPending {
		c.endInput()
	}
}
