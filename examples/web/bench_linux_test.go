package main

import (
	"bufio"
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
)

// These report the resident memory of the command, which nothing makes collect its garbage:
//
//	go test ./examples/web -run '^$' -bench . -benchtime 1x

const mib = 1 << 20

// onEachBackend runs measure once against a new server, whatever b.N is.
func onEachBackend(b *testing.B, name string, measure func(*testing.B, *servetest.Process)) {
	for _, backend := range []reactor.Backend{reactor.IOURing, reactor.Epoll} {
		b.Run(name+"/"+backend.String(), func(b *testing.B) {
			backends.Require(b, backend)
			measure(b, servetest.Start(b, backend))
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkIdleWebSockets reports what each adds, from 4,000 to 12,000 of them.
// Each has had one message echoed.
func BenchmarkIdleWebSockets(b *testing.B) {
	const few, many = 4000, 12000
	for _, sort := range []struct{ name, extension, frame string }{
		{"plain", "", masked("hello")},
		{"compressed", "Sec-WebSocket-Extensions: permessage-deflate; client_max_window_bits\r\n", compressed(b, strings.Repeat("hello", 200))},
	} {
		request := strings.TrimSuffix(handshake("/ws"), "\r\n") + sort.extension + "\r\n"
		onEachBackend(b, sort.name, func(b *testing.B, server *servetest.Process) {
			residentAfter := func(more int) int {
				for range more {
					echoOnce(b, servetest.Dial(b, server.Addr), request, sort.frame)
				}
				now, _ := server.Memory(b)
				return now
			}
			before := residentAfter(few)
			b.ReportMetric(float64(residentAfter(many-few)-before)/(many-few), "B/conn")
		})
	}
}

// compressed is masked for a text that compresses to at most 125 bytes.
func compressed(b *testing.B, text string) string {
	var payload bytes.Buffer
	w, err := flate.NewWriter(&payload, flate.BestCompression)
	require.NoError(b, err)
	_, err = io.WriteString(w, text)
	require.NoError(b, errors.Join(err, w.Flush()))
	return "\xc1" + masked(strings.TrimSuffix(payload.String(), "\x00\x00\xff\xff"))[1:]
}

// echoOnce opens a WebSocket, and requires a short frame to come back as the same sort of frame.
func echoOnce(b *testing.B, peer servetest.Peer, request, frame string) {
	peer.Send(request)
	resp, err := http.ReadResponse(bufio.NewReader(peer), nil) //nolint:bodyclose // It holds nothing.
	require.NoError(b, err)
	require.Equal(b, http.StatusSwitchingProtocols, resp.StatusCode)

	peer.Send(frame)
	peer.Expect(frame[:1])
	var length [1]byte
	_, err = io.ReadFull(peer, length[:])
	require.NoError(b, err)
	_, err = io.CopyN(io.Discard, peer, int64(length[0]))
	require.NoError(b, err)
}

// BenchmarkPipelinerThatNeverReads reports how far the server grows while a client offers it
// 512 MiB of requests. The client gives up once a write has had to wait for a second.
func BenchmarkPipelinerThatNeverReads(b *testing.B) {
	for _, route := range []struct{ name, path string }{{"loop", "/"}, {"fallback", "/chat.html"}} {
		requests := bytes.Repeat([]byte("GET "+route.path+" HTTP/1.1\r\nHost: a\r\n\r\n"), 2000)
		onEachBackend(b, route.name, func(b *testing.B, server *servetest.Process) {
			before, _ := server.Memory(b)
			peer, sent := servetest.Dial(b, server.Addr), 0
			for sent < 512*mib {
				require.NoError(b, peer.SetWriteDeadline(time.Now().Add(time.Second)))
				n, err := peer.Write(requests)
				sent += n
				if errors.Is(err, os.ErrDeadlineExceeded) {
					break
				}
				require.NoError(b, err)
			}
			_, peak := server.Memory(b)
			b.ReportMetric(float64(peak-before)/mib, "MiB-grown")
			b.ReportMetric(float64(sent)/mib, "MiB-sent")
		})
	}
}
