package http1

import (
	"bufio"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// randomRoutes returns a server, and a ServeMux with the same patterns that names the one it chose.
func randomRoutes(t *testing.T, r *rand.Rand) (s *server, mux *http.ServeMux, patterns []string) {
	s, err := newServer(Config{})
	require.NoError(t, err)
	mux = http.NewServeMux()
	var list []Route
	for range 1 + r.IntN(10) {
		pattern := oneOf(r, "", "", "GET ", "HEAD ", "POST\t ") + someOf(r, 2, "/a", "/a", "/b", "/ab", "/%61", "/a%20b", "/é") + oneOf(r, "", "/", "/{$}")
		longer := append(list, Route{Pattern: pattern, Handler: func(Response, *Request) {}})
		if accepted, err := newServer(Config{Routes: longer}); err == nil { // Many conflict.
			s, list, patterns = accepted, longer, append(patterns, pattern)
			mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Pattern", pattern) })
		}
	}
	return s, mux, patterns
}

func randomTarget(r *rand.Rand) string {
	path := someOf(r, 3, "/a", "/a", "/b", "/ab", "/%61", "/a%20b", "/é", "/%C3%A9")
	if r.IntN(2) == 0 {
		path += someOf(r, 3, "/", "/a", "a", "/.", "/..", "/%2e", "/%2E%2E", "%2F", "%2f", "%00", "%25", "|", "[", "#", "*")
	}
	if path == "" || path[0] != '/' {
		path = "/" + path
	}
	return oneOf(r, "", "", "", "http://h") + path + oneOf(r, "", "", "/", "?/../%zz")
}

func TestRoutesMatchAsInAServeMux(t *testing.T) {
	r, matched := rand.New(rand.NewPCG(4, 4)), 0
	for range 150 {
		s, mux, patterns := randomRoutes(t, r)
		for range 100 {
			request := oneOf(r, "GET", "HEAD", "POST", "get") + " " + randomTarget(r) + " HTTP/1.1\r\nHost: h\r\n\r\n"
			theirs, err := http.ReadRequest(bufio.NewReaderSize(strings.NewReader(request), 128))
			require.NoError(t, err)
			chosen := httptest.NewRecorder()
			mux.ServeHTTP(chosen, theirs)

			var h head
			require.NoError(t, h.parse([]byte(request), s.maxHeader), "%q", request)
			require.Equal(t, theirs.URL.Path, string(h.Path), "%q", request)
			route, err := s.admit(&h, new(body))
			require.NoError(t, err)
			pattern := ""
			if route != nil {
				pattern = route.Pattern
				matched++
			}
			want := chosen.Header().Get("Pattern")
			if strings.HasSuffix(want, "{$}") && strings.HasSuffix(string(h.Path), "//") {
				continue // A ServeMux takes /a/%2F for /a/, by an accident of how it stores {$}.
			}
			require.Equal(t, want, pattern, "%q among %q", request, patterns)
		}
	}
	assert.Greater(t, matched, 3000)
}
