//go:build linux

package soak

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

// visitors starts the servers, and returns the traffic for them.
func (r *rig) visitors() []*visitor {
	serve := func(h reactor.HandlerFunc) service { return r.serve(h, reactor.Timeouts{Idle: time.Hour}) }
	echoes, offloads, timers := serve(echo), serve(r.echoOffloaded), serve(echoLater)
	files, handles := serve(r.sendFile), serve(sendByHandle)
	datagrams := r.serveDatagrams()
	r.goroutines = runtime.NumGoroutine()

	const brief, long = 5 * time.Millisecond, 100 * time.Millisecond
	return []*visitor{
		{name: "small echoes on residents", pause: brief, visit: r.residents(echoes, offloads, timers)},
		{name: "datagrams", pause: long, visit: func() error { return exchangeDatagrams(datagrams) }},
		{name: "churn", pause: long / 4, visit: r.with(echoes, echoUpTo(256))},
		{name: "bulk", pause: 4 * long, visit: r.with(echoes, echoUpTo(len(noise)))},
		{name: "Offload", pause: long, visit: r.with(offloads, echoUpTo(256<<10))},
		{name: "timers", pause: long, visit: r.with(timers, echoUpTo(256<<10))},
		{name: "SendFile", pause: long, visit: r.with(files, fetch)},
		{name: "Handle", pause: long, visit: r.with(handles, fetch)},
		{name: "resets by the server", pause: long, visit: r.with(serve(abort), expectReset)},
		{name: "resets by the client", pause: long / 2, visit: func() error {
			return reset(pick(echoes, offloads, timers, files, handles), r.trust)
		}},
		{name: "HTTP over netconn", pause: long, visit: r.post},
		{name: "cancelled timers", pause: brief, visit: func() error {
			if !r.group.Schedule(time.Hour, func() {}).Cancel() {
				return errors.New("the timer could not be cancelled")
			}
			return nil
		}},
	}
}

func pick[T any](from ...T) T { return from[rand.N(len(from))] }

func payload(limit int) []byte {
	n := 1 + rand.N(limit)
	return noise[rand.N(len(noise)-n+1):][:n]
}

// stream is a connection that can be half-closed.
type stream interface {
	net.Conn
	CloseWrite() error
}

// dial connects through package net or through the loops, with or without TLS.
func (r *rig) dial(s service, onLoops, secure bool) (stream, error) {
	addr, trust := s.clear, (*tls.Config)(nil)
	if secure {
		addr, trust = s.secure, r.trust
	}
	dial := new(net.Dialer).DialContext
	if onLoops {
		dial = (&netconn.Dialer{Group: r.group, ConnConfig: reactor.ConnConfig{TLS: trust}}).DialContext
	} else if secure {
		dial = (&tls.Dialer{Config: trust}).DialContext
	}
	ctx, cancel := context.WithTimeout(context.Background(), testkit.WaitLimit)
	defer cancel()
	c, err := dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return c.(stream), bePatient(c)
}

func bePatient(c net.Conn) error { return c.SetDeadline(time.Now().Add(testkit.WaitLimit)) }

// with makes a visit of talk, on a new connection each time.
func (r *rig) with(s service, talk func(stream) error) func() error {
	return func() error {
		onLoops, secure := pick(false, true), pick(false, false, true)
		c, err := r.dial(s, onLoops, secure)
		if err == nil {
			err = talk(c)
			_ = c.Close() // TLS fails to say goodbye after a reset.
		}
		if err != nil {
			return fmt.Errorf("on loops %t, TLS %t: %w", onLoops, secure, err)
		}
		return nil
	}
}

// residents makes connections of every sort that last for the whole soak.
func (r *rig) residents(services ...service) func() error {
	var conns []stream
	for _, s := range services {
		for i := range 8 {
			onLoops := i&1 != 0
			c, err := r.dial(s, onLoops, i&2 != 0)
			require.NoError(r.t, err)
			r.closeLater(c)
			conns = append(conns, c)
			r.timers++ // The server's idle timeout.
			if r.connections++; onLoops {
				r.connections++
			}
		}
	}
	return func() (err error) {
		sent := make([][]byte, len(conns))
		for i, c := range conns {
			sent[i] = payload(512)
			err = errors.Join(err, bePatient(c), write(c, sent[i]))
		}
		for i, c := range conns {
			err = errors.Join(err, expect(io.LimitReader(c, int64(len(sent[i]))), sent[i]))
		}
		return err
	}
}

func write(w io.Writer, p []byte) error {
	_, err := w.Write(p)
	return err
}

// expect fails unless from gives want and then ends.
func expect(from io.Reader, want []byte) error {
	buf := make([]byte, min(len(want)+1, 64<<10))
	for at := 0; ; {
		n, err := from.Read(buf)
		if !bytes.HasPrefix(want[at:], buf[:n]) {
			return fmt.Errorf("wrong bytes after %d of %d", at, len(want))
		}
		if at += n; errors.Is(err, io.EOF) && at == len(want) {
			return nil
		} else if err != nil {
			return fmt.Errorf("after %d of %d bytes: %w", at, len(want), err)
		}
	}
}

func echoUpTo(limit int) func(stream) error {
	return func(c stream) error {
		p, sent := payload(limit), make(chan error)
		go func() { sent <- errors.Join(write(c, p), c.CloseWrite()) }()
		return errors.Join(expect(c, p), <-sent)
	}
}

func fetch(c stream) error { return errors.Join(write(c, []byte{0}), expect(c, download)) }

func expectReset(c stream) error {
	err := errors.Join(write(c, []byte{0}), expect(c, nil))
	if !errors.Is(err, syscall.ECONNRESET) {
		return errors.Join(errors.New("want a reset"), err)
	}
	return nil
}

// reset walks away while s has work under way.
func reset(s service, trust *tls.Config) error {
	addr := pick(s.clear, s.clear, s.secure)
	raw, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	c := raw
	if addr == s.secure {
		c = tls.Client(raw, trust)
	}
	err = errors.Join(bePatient(c), write(c, []byte{0}))
	_, readErr := c.Read(make([]byte, 1))
	return errors.Join(err, readErr, write(c, payload(16<<10)), raw.(*net.TCPConn).SetLinger(0), raw.Close())
}

// exchangeDatagrams has one in flight at a time, so loopback has no excuse to lose any.
func exchangeDatagrams(server net.Addr) error {
	c, err := net.Dial("udp", server.String())
	if err != nil {
		return err
	}
	buf := make([]byte, 64<<10)
	for i := 0; i < 16 && err == nil; i++ {
		p := payload(pick(64, 1400, 65507))
		err = errors.Join(bePatient(c), write(c, p))
		n, readErr := c.Read(buf)
		err = errors.Join(err, readErr, expect(bytes.NewReader(buf[:n]), p))
	}
	return errors.Join(err, c.Close())
}

// post makes a few requests on one connection, by HTTP/1.1 or HTTP/2.
func (r *rig) post() error {
	transport := &http.Transport{
		DialContext:     (&netconn.Dialer{Group: r.group}).DialContext,
		TLSClientConfig: r.trust.Clone(), ForceAttemptHTTP2: pick(false, true),
	}
	conn, err := transport.NewClientConn(context.Background(), "https", r.web.Listener.Addr().String())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	client := &http.Client{Transport: conn, Timeout: testkit.WaitLimit}
	for range 4 {
		p := payload(64 << 10)
		resp, err := client.Post(r.web.URL, "", bytes.NewReader(p))
		if err != nil {
			return err
		}
		if err := errors.Join(expect(resp.Body, p), resp.Body.Close()); err != nil {
			return err
		}
	}
	return nil
}
