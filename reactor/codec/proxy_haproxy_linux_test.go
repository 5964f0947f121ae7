package codec_test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

const haproxyConfig = `
global
	nbthread 1
	maxconn 16
listen front
	mode tcp
	bind fd@3
	timeout connect 30s
	timeout client 30s
	timeout server 30s
	unique-id-format %%ci-%%cp
	%s
	server back %s %s
`

// startHAProxy runs HAProxy until the test ends. It inherits front, which is already
// listening, so there is no port to guess and no start to wait for.
func startHAProxy(t *testing.T, front net.Listener, back net.Addr, setting, serverOptions string) {
	path, err := exec.LookPath("haproxy")
	if err != nil {
		path, err = exec.LookPath("/usr/sbin/haproxy") // Only root has that directory in PATH.
	}
	if err != nil {
		testkit.Unavailable(t, err)
	}
	config := filepath.Join(t.TempDir(), "haproxy.cfg")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, haproxyConfig, setting, back, serverOptions), 0o600))
	socket, err := front.(interface{ File() (*os.File, error) }).File()
	require.NoError(t, err)
	defer func() { assert.NoError(t, socket.Close()) }()

	var output bytes.Buffer
	cmd := exec.Command(path, "-db", "-f", config)
	cmd.ExtraFiles, cmd.Stdout, cmd.Stderr = []*os.File{socket}, &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		assert.NoError(t, cmd.Process.Kill())
		_ = cmd.Wait() // It was killed.
		if t.Failed() {
			t.Logf("haproxy said: %s", &output)
		}
	})
}

// afterSeeing logs the input that a preface uses.
func afterSeeing(headers *looptest.Log[string], preface reactor.Preface) reactor.Preface {
	return func(c *reactor.Conn, in []byte) (int, bool) {
		used, done := preface(c, in)
		if done {
			headers.Add(string(in[:used]))
		}
		return used, done
	}
}

func TestRemoteAddrIsTheClientBehindHAProxy(t *testing.T) {
	for _, version := range []struct{ name, options, headerHas string }{
		{"v1", "send-proxy", "PROXY TCP"},
		{"v2", "send-proxy-v2", v2Signature},
		{"v2 with TLVs", "send-proxy-v2 proxy-v2-options crc32c,unique-id", "\x03\x00\x04"},
	} {
		for _, route := range []struct {
			name, front, back string
			tls               bool
		}{
			{"IPv4", "127.0.0.1:0", "tcp", false},
			{"IPv6", "[::1]:0", "tcp", false},
			{"Unix socket", "127.0.0.1:0", "unix", false},
			{"TLS", "127.0.0.1:0", "tcp", true},
		} {
			t.Run(version.name+"/"+route.name, func(t *testing.T) {
				conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
					front, err := net.Listen("tcp", route.front)
					if err != nil && route.name == "IPv6" {
						t.Logf("this machine has no IPv6: %v", err)
						return
					}
					require.NoError(t, err)
					defer func() { assert.NoError(t, front.Close()) }()

					var headers looptest.Log[string]
					h, cfg := conntest.Record(t, conntest.Script{Data: conntest.Echo}), behindProxy(loopback)
					cfg.Prefaces[0] = afterSeeing(&headers, cfg.Prefaces[0])
					if route.tls {
						cfg.TLS = conntest.SelfSigned()
					}
					r.Network = route.back
					startHAProxy(t, front, r.Serve(h, reactor.ListenConfig{ConnConfig: cfg}).Addr(), "", version.options)

					client := conntest.Dial(t, front.Addr())
					if route.tls {
						client = conntest.NewPeer(t, tls.Client(client.Conn, cfg.TLS))
					}
					client.Echo("hello")
					require.Equal(t, client.LocalAddr().String()+" "+front.Addr().String(), endsOf(h.Next().Conn))
					require.Contains(t, headers.Take()[0], version.headerHas)
				})
			})
		}
	}
}

func TestHAProxyHealthChecksKeepTheSocketAddresses(t *testing.T) {
	for _, options := range []string{"send-proxy", "send-proxy-v2", "send-proxy-v2 proxy-v2-options crc32c"} {
		t.Run(options, func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				h := conntest.Record(t, conntest.Script{Data: conntest.Echo})
				ln := r.Serve(h, reactor.ListenConfig{ConnConfig: behindProxy(loopback)})
				const check = "option tcp-check\ntcp-check send ping\ntcp-check expect string ping"
				startHAProxy(t, conntest.Listen(t, "tcp", "127.0.0.1:0"), ln.Addr(), check, options+" check inter 1h")

				end := h.Next()
				end.Await("close")
				require.Contains(t, end.Events(), "data")
				require.Equal(t, ln.Addr().String(), end.Conn.LocalAddr().String())
				require.True(t, end.Conn.RemoteAddr().(*net.TCPAddr).IP.IsLoopback())
			})
		})
	}
}
