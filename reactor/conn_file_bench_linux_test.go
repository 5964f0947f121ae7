package reactor_test

import (
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

const downloadSize = 128 << 20

// download sends a file in regions of one size, to one client at a time.
type download struct {
	reactor.BaseHandler
	file         *os.File
	region, next int64
	secure       *tls.Config
	addr         net.Addr
	perByte      time.Duration // The client's pace, or zero.
}

func (d *download) OnOpen(c *reactor.Conn) {
	d.next = 0
	d.OnDrain(c)
}

func (d *download) OnDrain(c *reactor.Conn) {
	for ; d.next < downloadSize && c.Writable(); d.next += d.region {
		c.SendFile(d.file, d.next, d.region)
	}
	if d.next == downloadSize {
		_ = c.Close()
	}
}

// fetch has the kernel discard the file as it arrives, which leaves the CPUs to the server.
func (d *download) fetch(socket *os.File) (size int) {
	defer func() { _ = socket.Close() }()
	start := time.Now()
	for fd, buf := int(socket.Fd()), make([]byte, 256<<10); ; {
		n, _, err := unix.Recvfrom(fd, buf, unix.MSG_TRUNC)
		if n <= 0 && err != unix.EINTR {
			return size
		}
		size += max(n, 0)
		time.Sleep(time.Duration(size)*d.perByte - time.Since(start))
	}
}

// eachDownload runs bench for a whole file, for one with TLS, and for one in small regions.
func eachDownload(b *testing.B, bench func(*testing.B, *reactor.Group, *download)) {
	path := filepath.Join(b.TempDir(), "file")
	require.NoError(b, os.WriteFile(path, slices.Repeat(conntest.Noise(0, 1<<20), downloadSize>>20), 0o600))
	file, err := os.Open(path)
	require.NoError(b, err)
	defer func() { _ = file.Close() }()
	require.NoError(b, file.Sync()) // Dirty pages cannot be evicted.

	run := func(name string, region int64, secure *tls.Config) {
		b.Run(name, func(b *testing.B) {
			looptest.Bench(b, reactor.Config{Loops: 1}, func(b *testing.B, g *reactor.Group) {
				defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.NumCPU() + 2)) // The clients must not wait for a P.
				d := &download{file: file, region: region, secure: secure}
				d.addr = listenOn(b, g, d, secure)
				b.SetBytes(downloadSize)
				bench(b, g, d)
			})
		})
	}
	run("whole", downloadSize, nil)
	run("TLS", downloadSize, conntest.SelfSigned())
	run("regions", 32<<10, nil)
}

func listenOn(b *testing.B, g *reactor.Group, h reactor.Handler, secure *tls.Config) net.Addr {
	ln, err := g.Listen("tcp", "127.0.0.1:0", h, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: secure}})
	require.NoError(b, err)
	return ln.Addr()
}

// dialBlocking returns a socket that the kernel wakes, with no delay from Go's poller.
func dialBlocking(b *testing.B, addr net.Addr, secure *tls.Config) *os.File {
	conn, err := net.Dial("tcp", addr.String())
	require.NoError(b, err)
	defer func() { _ = conn.Close() }()
	if secure != nil {
		require.NoError(b, tls.Client(conn, secure).Handshake())
	}
	socket, err := conn.(*net.TCPConn).File()
	require.NoError(b, err)
	require.NoError(b, unix.SetNonblock(int(socket.Fd()), false))
	return socket
}

func BenchmarkSendCachedFile(b *testing.B) {
	eachDownload(b, func(b *testing.B, _ *reactor.Group, d *download) {
		for b.Loop() {
			require.GreaterOrEqual(b, d.fetch(dialBlocking(b, d.addr, d.secure)), downloadSize)
		}
	})
}

// BenchmarkEchoBesideAFile reports how long an echo takes while its loop sends a file: one that
// has just been dropped from the page cache, and for comparison one that has not. TMPDIR must
// be on a disk. At full speed with few CPUs, the echo's threads also wait for one of those.
func BenchmarkEchoBesideAFile(b *testing.B) {
	b.Run("1Gbps", func(b *testing.B) { benchmarkEchoBesideAFile(b, 8*time.Nanosecond) })
	b.Run("full speed", func(b *testing.B) { benchmarkEchoBesideAFile(b, 0) })
}

func benchmarkEchoBesideAFile(b *testing.B, perByte time.Duration) {
	eachDownload(b, func(b *testing.B, g *reactor.Group, d *download) {
		d.perByte = perByte
		echo := dialBlocking(b, listenOn(b, g, conntest.Echo, nil), nil)
		defer func() { _ = echo.Close() }()
		var cold, cached []time.Duration
		for b.Loop() {
			require.NoError(b, unix.Fadvise(int(d.file.Fd()), 0, 0, unix.FADV_DONTNEED))
			cold = append(cold, d.timeEchoes(b, echo)...)
			cached = append(cached, d.timeEchoes(b, echo)...)
		}
		b.SetBytes(2 * downloadSize)
		for name, waits := range map[string][]time.Duration{"cold": cold, "cached": cached} {
			slices.Sort(waits)
			b.ReportMetric(float64(waits[len(waits)/2].Microseconds()), name+"-p50-µs")
			b.ReportMetric(float64(waits[len(waits)*99/100].Microseconds()), name+"-p99-µs")
		}
	})
}

// timeEchoes goes on for as long as one download takes.
func (d *download) timeEchoes(b *testing.B, echo *os.File) (waits []time.Duration) {
	socket, fetched := dialBlocking(b, d.addr, d.secure), make(chan int, 1)
	go func() { fetched <- d.fetch(socket) }()
	for p := []byte{0}; len(fetched) == 0; {
		start := time.Now()
		_, err := echo.Write(p)
		if err == nil {
			_, err = echo.Read(p)
		}
		waits = append(waits, time.Since(start))
		require.NoError(b, err)
		time.Sleep(200 * time.Microsecond) // Or the quick echoes between two stalls would hide them.
	}
	require.GreaterOrEqual(b, <-fetched, downloadSize)
	return waits
}
