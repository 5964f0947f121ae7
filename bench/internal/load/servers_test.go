//go:build linux

package load_test

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/echo"
	"github.com/ringloop/ringloop/bench/internal/load"
	"github.com/ringloop/ringloop/internal/testkit"
)

// The servers in this file are on package net, and pass every reply through a postman.

// postman delivers replies, but lets a fault handle one of them.
type postman struct {
	mu      sync.Mutex
	replies int
	last    map[io.Writer][]byte // The latest reply to each client.

	faultAt int // Counted from 1.
	fault   fault
}

// fault returns what to send in place of a reply. other is the latest reply to another client.
type fault func(reply, other []byte) [][]byte

func (p *postman) deliver(to io.Writer, reply []byte) {
	p.mu.Lock()
	if p.last == nil {
		p.last = map[io.Writer][]byte{}
	}
	p.replies++
	out := [][]byte{reply}
	for client, other := range p.last {
		if client != to && p.fault != nil && p.replies >= p.faultAt {
			out, p.fault = p.fault(bytes.Clone(reply), other), nil
		}
	}
	p.last[to] = bytes.Clone(reply)
	p.mu.Unlock()
	for _, b := range out {
		_, _ = to.Write(b) // The client may have given up.
	}
}

func (p *postman) count() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return int64(p.replies)
}

// starter starts a server, and completes cfg for it.
type starter func(t *testing.T, cfg *load.Config, p *postman)

var protocols = map[string]starter{
	"echo": startEcho, "tls": startTLS, "http": startHTTP, "ws": startWebSocket,
	"relay": startRelay, "udp": startUDP, "broadcast": startBroadcast,
}

// messages calls each for every message of that size.
func messages(from io.Reader, size int, each func([]byte)) {
	for message := make([]byte, size); ; each(message) {
		if _, err := io.ReadFull(from, message); err != nil {
			return
		}
	}
}

func echoing(size int, p *postman) func(net.Conn) {
	return func(c net.Conn) { messages(c, size, func(m []byte) { p.deliver(c, m) }) }
}

func startEcho(t *testing.T, cfg *load.Config, p *postman) {
	cfg.Addr = listen(t, nil, echoing(cfg.Size, p))
}

func startTLS(t *testing.T, cfg *load.Config, p *postman) {
	secure, err := echo.SelfSigned()
	require.NoError(t, err)
	cfg.TLS, cfg.Addr = &tls.Config{InsecureSkipVerify: true}, listen(t, secure, echoing(cfg.Size, p))
}

// requests calls each for every HTTP request, until that returns false.
func requests(c net.Conn, each func(*http.Request) bool) {
	for in := bufio.NewReader(c); ; {
		if r, err := http.ReadRequest(in); err != nil || !each(r) {
			return
		}
	}
}

func startHTTP(t *testing.T, cfg *load.Config, p *postman) {
	body := echo.Page(cfg.Size)
	cfg.Protocol, cfg.Body = load.HTTP, body
	cfg.Addr = listen(t, nil, func(c net.Conn) {
		requests(c, func(r *http.Request) bool {
			p.deliver(c, fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nx-request-id: %s\r\ncontent-length: %d\r\n\r\n%s", r.Header.Get("X-Request-Id"), len(body), body))
			return true
		})
	})
}

func startWebSocket(t *testing.T, cfg *load.Config, p *postman) {
	cfg.Protocol = load.WebSocket
	cfg.Addr = listenForFrames(t, func(c net.Conn, _ byte, payload []byte) { p.deliver(c, frame(0x82, payload)) })
}

// listenForFrames calls each with the first byte and the payload of every WebSocket frame.
func listenForFrames(t *testing.T, each func(c net.Conn, first byte, payload []byte)) string {
	return listen(t, nil, func(c net.Conn) {
		requests(c, func(r *http.Request) bool {
			proof := sha1.Sum([]byte(r.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
			_, _ = fmt.Fprintf(c, "HTTP/1.1 101 OK\r\nSec-WebSocket-Accept: %s\r\n\r\n", base64.StdEncoding.EncodeToString(proof[:]))
			return false
		})
		var err error
		read := func(n int) []byte {
			b := make([]byte, n)
			if err == nil {
				_, err = io.ReadFull(c, b)
			}
			return b
		}
		for {
			head := read(2)
			size := int(head[1] & 0x7f)
			switch size {
			case 126:
				size = int(binary.BigEndian.Uint16(read(2)))
			case 127:
				size = int(binary.BigEndian.Uint64(read(8)))
			}
			key, payload := read(4), read(size)
			if err != nil || !assert.NotZero(t, head[1]&0x80, "a client masks") {
				return
			}
			for i := range payload {
				payload[i] ^= key[i%4]
			}
			each(c, head[0], payload)
		}
	})
}

func frame(first byte, payload []byte) []byte {
	switch n := len(payload); {
	case n < 126:
		return append([]byte{first, byte(n)}, payload...)
	case n < 1<<16:
		return append(binary.BigEndian.AppendUint16([]byte{first, 126}, uint16(n)), payload...)
	default:
		return append(binary.BigEndian.AppendUint64([]byte{first, 127}, uint64(n)), payload...)
	}
}

func openUpstream(t *testing.T, cfg *load.Config) {
	upstream, err := load.ListenUpstream("127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(upstream.Close)
	cfg.Protocol, cfg.Upstream = load.Relay, upstream
}

func startRelay(t *testing.T, cfg *load.Config, p *postman) {
	testkit.CheckLeaks(t)
	openUpstream(t, cfg)
	cfg.Addr = listen(t, nil, func(c net.Conn) {
		upstream, err := net.Dial("tcp", cfg.Upstream.Addr())
		if !assert.NoError(t, err) {
			return
		}
		var back sync.WaitGroup
		defer back.Wait()
		back.Go(func() { messages(upstream, cfg.Size, func(m []byte) { p.deliver(c, m) }) })
		_, _ = io.Copy(struct{ io.Writer }{upstream}, struct{ io.Reader }{c}) // The wrappers rule out splice, whose pipes stay open.
		_ = upstream.Close()
	})
}

// udpPeer writes to one client.
type udpPeer struct {
	via *net.UDPConn
	to  string
}

func (p udpPeer) Write(b []byte) (int, error) {
	to, err := net.ResolveUDPAddr("udp", p.to)
	if err != nil {
		return 0, err
	}
	return p.via.WriteTo(b, to)
}

func listenUDP(t *testing.T, each func(from io.Writer, datagram []byte)) string {
	testkit.CheckLeaks(t)
	c, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for buffer := make([]byte, 1<<16); ; {
			n, from, err := c.ReadFrom(buffer)
			if err != nil {
				return
			}
			each(udpPeer{c, from.String()}, buffer[:n])
		}
	})
	t.Cleanup(func() {
		assert.NoError(t, c.Close())
		running.Wait()
	})
	return c.LocalAddr().String()
}

func startUDP(t *testing.T, cfg *load.Config, p *postman) {
	cfg.Protocol, cfg.Addr = load.UDP, listenUDP(t, p.deliver)
}

func startBroadcast(t *testing.T, cfg *load.Config, p *postman) {
	var mu sync.Mutex
	var all []net.Conn
	cfg.Protocol = load.Broadcast
	cfg.Addr = listen(t, nil, func(c net.Conn) {
		mu.Lock()
		all = append(all, c)
		_, _ = c.Write([]byte{0})
		mu.Unlock()
		messages(c, cfg.Size, func(m []byte) {
			mu.Lock()
			defer mu.Unlock()
			for _, subscriber := range all {
				p.deliver(subscriber, m)
			}
		})
	})
}
