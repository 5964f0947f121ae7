package servers

import (
	"context"
	"errors"
	"io"

	"github.com/cloudwego/netpoll"
)

func serveNetpoll(ctx context.Context, s Settings) error {
	if err := netpoll.Configure(netpoll.Config{PollerNum: s.Loops, LoggerOutput: io.Discard}); err != nil {
		return err
	}
	ln, err := netpoll.CreateListener("tcp", s.Addr)
	if err != nil {
		return err
	}
	loop, err := netpoll.NewEventLoop(netpollEcho)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = loop.Shutdown(ctx) })
	return loop.Serve(ln)
}

func netpollEcho(_ context.Context, c netpoll.Connection) error {
	r, w := c.Reader(), c.Writer()
	in, err := r.Next(r.Len())
	if err != nil {
		return err
	}
	_, err = w.WriteBinary(in) // Sends large input in place, so it is released last.
	return errors.Join(err, w.Flush(), r.Release())
}
