//go:build linux

package broadcast

import (
	"context"
	"fmt"
	"syscall"

	"github.com/ringloop/ringloop/reactor"
)

// read connects the subscribers. Then for each line of input it waits until that many
// more bytes have arrived in all, and prints a line.
func read(addr string) {
	loop := must(reactor.NewGroup(reactor.Config{Backend: reactor.Epoll, Loops: 1})).Next()
	missing := 0 // Negative while bytes are ahead of the line that announces them.
	add := func(n int) {
		missing += n
		if missing == 0 {
			fmt.Println("done")
		}
	}
	count := reactor.HandlerFunc(func(_ *reactor.Conn, in []byte) int {
		add(-len(in))
		return len(in)
	})
	for range subscribers {
		dialled := loop.Dial(context.Background(), "tcp", addr, count, reactor.ConnConfig{Control: resetOnClose})
		must(dialled.Wait(context.Background()))
	}
	for n := range numbersOnStdin {
		must(0, loop.Execute(func() { add(n) }))
	}
}

// resetOnClose keeps a run from leaving its ports in TIME_WAIT.
func resetOnClose(_, _ string, c syscall.RawConn) error {
	return c.Control(func(fd uintptr) {
		must(0, syscall.SetsockoptLinger(int(fd), syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1}))
	})
}
