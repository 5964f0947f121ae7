package servers

import (
	"context"

	"github.com/lesismal/nbio"
)

func serveNbio(ctx context.Context, s Settings) error {
	s.spareP()
	engine := nbio.NewEngine(nbio.Config{Network: "tcp", Addrs: []string{s.Addr}, NPoller: s.Loops, ReadBufferSize: s.readBuffer()})
	engine.OnData(func(c *nbio.Conn, in []byte) { _, _ = c.Write(in) }) // A failure closes c.
	if err := engine.Start(); err != nil {
		return err
	}
	<-ctx.Done()
	engine.Stop()
	return nil
}
