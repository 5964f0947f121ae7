package main

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
)

func TestMain(m *testing.M) { servetest.Main(m, main) }

type reply struct {
	status      int
	proto, body string
	header      http.Header
}

// fetch makes one request, in HTTP/2 if the server offers it.
func fetch(t *testing.T, method, url, body string) reply {
	t.Helper()
	transport := &http.Transport{TLSClientConfig: conntest.SelfSigned(), ForceAttemptHTTP2: true, DisableKeepAlives: true}
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	require.NoError(t, err)
	resp, err := (&http.Client{Transport: transport, Timeout: testkit.WaitLimit}).Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return reply{resp.StatusCode, resp.Proto, string(got), resp.Header}
}

func writeFile(t *testing.T, dir, name string, content []byte) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestServesPagesFilesAndStats(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "public")
	require.NoError(t, os.Mkdir(dir, 0o700))
	writeFile(t, dir, "note.txt", []byte("shown"))
	writeFile(t, outside, "private.txt", []byte("hidden"))

	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		site := "http://" + servetest.Start(t, b, "-dir", dir).Addr
		get := func(path string) reply { return fetch(t, http.MethodGet, site+path, "") }

		home := get("/")
		assert.Equal(t, "Hello, World!", home.body)
		assert.Equal(t, "13", home.header.Get("Content-Length"))
		assert.Equal(t, "text/plain; charset=utf-8", home.header.Get("Content-Type"))
		assert.NotEmpty(t, home.header.Get("Date"))
		assert.Equal(t, http.StatusNotFound, get("/elsewhere").status)
		assert.Equal(t, chatPage, get("/chat.html").body)

		assert.Equal(t, "shown", get("/files/note.txt").body)
		assert.Contains(t, get("/files").body, `<a href="note.txt">`)
		for _, up := range []string{"../", "%2e%2e/", "..%2f"} {
			assert.Equal(t, http.StatusNotFound, get("/files/"+up+"private.txt").status, up)
		}

		var vars struct{ Ringloop reactor.Stats }
		require.NoError(t, json.Unmarshal([]byte(get("/debug/vars").body), &vars))
		assert.Equal(t, b, vars.Ringloop.Backend)
	})
}

func TestServesNoFilesUnlessAsked(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		site := "http://" + servetest.Start(t, b).Addr
		for _, path := range []string{"/files/", "/files/main.go"} {
			assert.Equal(t, http.StatusNotFound, fetch(t, http.MethodGet, site+path, "").status, path)
		}
	})
}

func TestTLSOffersHTTP2(t *testing.T) {
	pair, dir := conntest.SelfSigned().Certificates[0], t.TempDir()
	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	require.NoError(t, err)
	key := writeFile(t, dir, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	cert := writeFile(t, dir, "cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}))

	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		site := "https://" + servetest.Start(t, b, "-tls-cert", cert, "-tls-key", key).Addr
		for path, want := range map[string]string{"/": "Hello, World!", "/echo": "sent", "/chat.html": chatPage} {
			got := fetch(t, http.MethodGet, site+path, "sent")
			assert.Equal(t, "HTTP/2.0", got.proto)
			assert.Equal(t, want, got.body)
		}
	})
}

func TestBadFlagsStopTheStart(t *testing.T) {
	_, missing := os.Open("none")
	for args, want := range map[string]string{
		"-tls-cert cert.pem":                 "need each other",
		"-tls-key key.pem":                   "need each other",
		"-tls-cert none.pem -tls-key no.pem": "none.pem: " + errors.Unwrap(missing).Error(),
		"-dir none":                          "-dir: " + missing.Error(),
		"-dir main.go":                       "-dir: open main.go: ",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), testkit.WaitLimit)
		cmd := servetest.Command(ctx, strings.Fields(args+" -addr 127.0.0.1:0")...)
		out, _ := cmd.CombinedOutput()
		cancel()
		assert.Equal(t, 1, cmd.ProcessState.ExitCode(), args)
		assert.Contains(t, string(out), want)
	}
}
