package servers

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
)

func serveNet(ctx context.Context, s Settings) error {
	// Like the other peers, it does without keep-alive and the calls that set it up.
	ln, err := (&net.ListenConfig{KeepAlive: -1}).Listen(ctx, "tcp", s.Addr)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = ln.Close() })
	if s.TLS != nil {
		ln = tls.NewListener(ln, s.TLS)
	}
	buffers := &sync.Pool{New: func() any { return new(make([]byte, max(4<<10, s.Size))) }}
	for {
		c, err := ln.Accept()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		go echoOnGoroutine(c, buffers)
	}
}

// echoOnGoroutine avoids io.Copy, whose splice costs more than copying small messages.
func echoOnGoroutine(c net.Conn, buffers *sync.Pool) {
	defer func() { _ = c.Close() }()
	pooled := buffers.Get().(*[]byte)
	defer buffers.Put(pooled)
	for buffer := *pooled; ; {
		n, err := c.Read(buffer)
		if err != nil {
			return
		}
		if _, err := c.Write(buffer[:n]); err != nil {
			return
		}
	}
}
