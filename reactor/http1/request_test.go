package http1_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/http1"
)

// wholeAndTrickled sends input to one bench in a piece, and to another byte by byte.
func wholeAndTrickled(t *testing.T, name string, cfg http1.Config, input string, check func(*bench), routes ...http1.Route) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		b := newBench(t, cfg, routes...)
		b.Send(input)
		check(b)
	})
	t.Run(name+", trickled", func(t *testing.T) {
		b := newBench(t, cfg, routes...)
		b.Trickle(input)
		check(b)
	})
}

func TestBadRequestIsRefusedAndNothingBehindItIsServed(t *testing.T) {
	upload := ask("POST /mirror", inChunks)
	for status, requests := range map[int]map[string]string{
		400: {
			"no Host":                   lines("GET /hello HTTP/1.1"),
			"two Hosts":                 ask("GET /hello", "Host: h"),
			"a space in the Host":       lines("GET /hello HTTP/1.1", "Host: a b"),
			"no version":                lines("GET /hello", "Host: h"),
			"a version in lower case":   lines("GET /hello http/1.1", "Host: h"),
			"no method":                 ask(" /hello"),
			"no target":                 ask("GET "),
			"two spaces":                ask("GET  /hello"),
			"a tab in the target":       ask("GET /a\tb"),
			"a relative target":         ask("GET hello"),
			"a star for GET":            ask("GET *"),
			"another scheme":            ask("GET ftp://h/hello"),
			"a user in the target":      ask("GET http://u@h/hello"),
			"a bad escape":              ask("GET /%zz"),
			"half an escape":            ask("GET /%4"),
			"too many blank lines":      strings.Repeat("\r\n", 5) + ask("GET /hello"),
			"bare LFs":                  "GET /hello HTTP/1.1\nHost: h\n\n",
			"a bare CR":                 ask("GET /hello", "A: b\rc"),
			"a NUL":                     ask("GET /hello", "A: 0123456789\x00"),
			"a DEL":                     ask("GET /hello", "A: 01234\x7f56789"),
			"a folded line":             ask("GET /hello", "A: b", " c"),
			"a space before the colon":  ask("POST /mirror", "Content-Length : 0"),
			"no colon":                  ask("GET /hello", "A"),
			"no name":                   ask("GET /hello", ": b"),
			"two lengths":               ask("POST /mirror", sized(0), sized(1)),
			"two equal lengths":         ask("POST /mirror", sized(0), sized(0)),
			"a list of lengths":         ask("POST /mirror", "Content-Length: 0, 0"),
			"an empty length":           ask("POST /mirror", "Content-Length:"),
			"a signed length":           ask("POST /mirror", "Content-Length: +0"),
			"a length that overflows":   ask("POST /mirror", "Content-Length: 9223372036854775808"),
			"a length and chunks":       ask("POST /mirror", sized(5), inChunks) + lastChunk,
			"chunked in two fields":     ask("POST /mirror", inChunks, inChunks) + lastChunk,
			"chunked twice":             ask("POST /mirror", inChunks+", chunked") + lastChunk,
			"chunked not last":          ask("POST /mirror", inChunks+", gzip") + lastChunk,
			"chunked with a Kelvin":     ask("POST /mirror", "Transfer-Encoding: chun\u212aed") + lastChunk,
			"chunks in HTTP/1.0":        lines("POST /mirror HTTP/1.0", inChunks) + lastChunk,
			"no chunk size":             upload + "\r\n" + lastChunk,
			"a chunk size with 0x":      upload + "0x1\r\na\r\n" + lastChunk,
			"a negative chunk size":     upload + "-1\r\na\r\n" + lastChunk,
			"a chunk size that wraps":   upload + "10000000000000001\r\na\r\n" + lastChunk,
			"a bare LF in an extension": upload + "1;a\nb\r\na\r\n" + lastChunk,
			"a chunk that runs over":    upload + "1\r\nab\r\n" + lastChunk,
			"a long chunk line":         upload + "1;" + strings.Repeat("e", 4<<10) + "\r\na\r\n" + lastChunk,
			"more extensions than data": upload + strings.Repeat("1;"+strings.Repeat("e", 1<<10)+"\r\na\r\n", 17) + lastChunk,
			"a request for a trailer":   upload + "0\r\n",
		},
		417: {"an unknown expectation": ask("GET /hello", "Expect: wonders")},
		501: {"another coding": ask("POST /mirror", "Transfer-Encoding: gzip, chunked") + lastChunk},
		505: {"the preface of HTTP/2": lines("PRI * HTTP/2.0") + lines("SM")},
	} {
		for name, request := range requests {
			wholeAndTrickled(t, name, http1.Config{}, request+ask("GET /hello"), func(b *bench) { b.isRefused(status) })
		}
	}
}

func TestHandlerSeesTheRequestAsItWasSent(t *testing.T) {
	describe := http1.Route{Pattern: "/", Handler: func(w http1.Response, r *http1.Request) {
		_ = w.Send(200, fmt.Appendf(nil, "%s|%s|%s|%s|%s|%s|%d|%s|%s",
			r.Method, r.Proto, r.Target, r.Path, r.Query, r.Host, r.ContentLength, r.Body, r.Trailer.Get("Sum")))
	}}
	for name, c := range map[string]struct{ request, want string }{
		"plain":             {ask("GET /a"), "GET|HTTP/1.1|/a|/a||h|0||"},
		"after blank lines": {"\r\n\r\n" + post("/a", "body"), "POST|HTTP/1.1|/a|/a||h|4|body|"},
		"escaped":           {post("/a%20b%2Fc?d=%20?", "body"), "POST|HTTP/1.1|/a%20b%2Fc?d=%20?|/a b/c|d=%20?|h|4|body|"},
		"absolute":          {ask("GET HTTP://other:80/a?b"), "GET|HTTP/1.1|HTTP://other:80/a?b|/a|b|other:80|0||"},
		"an unusual method": {ask("PURGE /a"), "PURGE|HTTP/1.1|/a|/a||h|0||"},
		"a later version":   {lines("GET /a HTTP/1.2", "hOST:\th "), "GET|HTTP/1.1|/a|/a||h|0||"},
		"chunks": {
			ask("PUT /a", "transfer-encoding: Chunked") + "00A;x=\"y\"\r\n0123456789\r\n" + chunk("ab") + lines("0;last", "Sum: 42"),
			"PUT|HTTP/1.1|/a|/a||h|-1|0123456789ab|42",
		},
	} {
		wholeAndTrickled(t, name, http1.Config{}, c.request+ask("GET /hello"), func(b *bench) { b.gets(sent(200, c.want) + greeting) }, describe)
	}
}

func TestFieldsAreFoundInAnyCase(t *testing.T) {
	b := newBench(t, http1.Config{}, http1.Route{Pattern: "/", Handler: func(w http1.Response, r *http1.Request) {
		assert.Equal(t, []byte("a, B"), r.Header.Get("LIST"))
		assert.Equal(t, []byte{}, r.Header.Get("empty"))
		assert.Nil(t, r.Header.Get("Lis"))
		assert.Nil(t, r.Header.Get(""))
		assert.Nil(t, r.Trailer.Get("List"))
		assert.Equal(t, [][]byte{[]byte("a, B"), []byte("c:d")}, slices.Collect(r.Header.Values("List")))
		assert.True(t, r.Header.HasToken("List", "b") && r.Header.HasToken("List", "C:D"))
		assert.False(t, r.Header.HasToken("List", "c"))
		var all []string
		for name, value := range r.Header.All() {
			all = append(all, string(name)+"="+string(value))
			if len(value) == 0 {
				break
			}
		}
		assert.Equal(t, []string{"Host=h", "List=a, B", "Empty="}, all)
		greet(w, r)
	}})
	b.Send(ask("GET /", "List: \ta, B ", "Empty:", "list:c:d"))
	b.gets(greeting)
}

func TestEachSizeLimitHoldsAtItsEdge(t *testing.T) {
	small := http1.Config{MaxHeader: 100, MaxBody: 10}
	own := http1.Route{Pattern: "/own", Handler: greet, MaxBody: 20}
	fill := func(n int) string { return strings.Repeat("a", n) }
	header := func(n int) string { return ask("GET /hello", "A: "+fill(n-len(ask("GET /hello", "A: ")))) }
	upload := ask("POST /hello", inChunks)
	for name, c := range map[string]struct {
		request       func(size int) string
		limit, status int
	}{
		"header":         {header, 100, 431},
		"trailer":        {func(n int) string { return upload + "0\r\n" + lines("A: "+fill(n-len(lines("A: ")))) }, 100, 431},
		"body":           {func(n int) string { return post("/hello", fill(n)) }, 10, 413},
		"chunks":         {func(n int) string { return upload + chunk(fill(5)) + chunk(fill(n-5)) + lastChunk }, 10, 413},
		"a route's body": {func(n int) string { return post("/own", fill(n)) }, 20, 413},
	} {
		wholeAndTrickled(t, name+" at", small, c.request(c.limit), func(b *bench) { b.gets(greeting) }, own)
		wholeAndTrickled(t, name+" over", small, c.request(c.limit+1), func(b *bench) { b.isRefused(c.status) }, own)
	}
	wholeAndTrickled(t, "request line", small, ask("GET /"+fill(100)), func(b *bench) { b.isRefused(414) })
	wholeAndTrickled(t, "no 100", small, ask("PUT /hello", expect100, sized(11)), func(b *bench) { b.isRefused(413) })

	t.Run("defaults", func(t *testing.T) {
		b := holding(t, header(64<<10)+post("/hello", fill(4<<20)))
		b.gets(greeting + greeting)
		b.Send(header(64<<10 + 1))
		b.isRefused(431)
	})
	t.Run("default body", func(t *testing.T) { holding(t, ask("PUT /hello", sized(4<<20+1))).isRefused(413) })
}

func TestRequestThatIsCutShortGets400(t *testing.T) {
	for _, start := range []string{"G", "GET /hello HTTP/1.1\r\n", ask("PUT /mirror", sized(2)) + "a", ask("PUT /mirror", inChunks) + "0\r\n"} {
		t.Run(start, func(t *testing.T) {
			b := holding(t, start)
			b.CloseWrite()
			b.isRefused(400)
			assert.True(t, b.Closed())
		})
	}
}

func TestConnectionIsKeptOnlyIfBothSidesWant(t *testing.T) {
	old := func(fields ...string) string { return lines(append([]string{"GET /hello HTTP/1.0"}, fields...)...) }
	for name, c := range map[string]struct{ request, want string }{
		"close":               {ask("GET /hello", "Connection: te, Close"), sent(200, "hello", closing)},
		"HTTP/1.0":            {old(), sent(200, "hello", closing)},
		"HTTP/1.0, both":      {old("Connection: keep-alive", closing), sent(200, "hello", closing)},
		"HTTP/1.0, no length": {lines("PUT /relay HTTP/1.0", "Connection: keep-alive", sized(1)) + "a", answer(200, plainText, closing) + "a"},
		"HTTP/1.0, no 100":    {lines("PUT /mirror HTTP/1.0", expect100, sized(1)) + "a", sent(200, "a", closing)},
	} {
		wholeAndTrickled(t, name, http1.Config{}, c.request+ask("GET /hello"), func(b *bench) { b.getsLast(c.want) })
	}
}

func TestClientThatHasFinishedSendingGetsEveryResponse(t *testing.T) {
	b := holding(t, ask("GET /held")+ask("GET /hello")+post("/mirror", "last")+"\r\n")
	b.CloseWrite()
	require.NoError(t, b.w.Send(200, []byte("first")))
	b.getsLast(sent(200, "first") + greeting + sent(200, "last"))
	assert.NoError(t, b.Err())
}

func TestRequestWithoutARouteIsRefusedAsAServeMuxWould(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		v := s.start(http1.Route{Pattern: "GET /dir/", Handler: greet})
		v.Send(ask("HEAD /none") + ask("HEAD /dir") + ask("HEAD /dir/../hello") + ask("PUT /dir/a"))
		v.head("HEAD", 404)
		assert.Equal(t, "/dir/", v.head("HEAD", 307).Header.Get("Location"))
		assert.Equal(t, "/hello", v.head("HEAD", 307).Header.Get("Location"))
		assert.Equal(t, "GET, HEAD", v.gets(405, "Method Not Allowed\n").Header.Get("Allow"))
		v.isStillServed()
	})
}

func TestBadConfigIsRefused(t *testing.T) {
	with := func(patterns ...string) (cfg http1.Config) {
		for _, pattern := range patterns {
			cfg.Routes = append(cfg.Routes, http1.Route{Pattern: pattern, Handler: greet})
		}
		return cfg
	}
	for _, c := range []struct {
		cfg  http1.Config
		want string
	}{
		{http1.Config{MaxHeader: -1}, "MaxHeader"},
		{http1.Config{MaxHeader: 8<<20 + 1}, "MaxHeader"},
		{http1.Config{Routes: []http1.Route{{Pattern: "/a"}}}, `"/a": the Handler is nil`},
		{http1.Config{Routes: []http1.Route{{Pattern: "/", Handler: greet, MaxBody: -1}}}, "Streamed"},
		{http1.Config{Routes: with("/").Routes, MaxBody: -1}, "Streamed"},
		{with(""), "clean path"},
		{with("GET"), "clean path"},
		{with("host/a"), "without a host"},
		{with("/a/../b"), "clean path"},
		{with("/a//b"), "clean path"},
		{with("/a%2Fb"), "%2F"},
		{with("/a%00"), "%00"},
		{with("/%zz"), "escape"},
		{with("/{name}"), "wildcards"},
		{with("/a{$}"), "wildcard"},
		{with(http.MethodConnect + " /"), "CONNECT"},
		{with("G(T /"), "method"},
		{with("/a", "/a"), "conflicts"},
		{with("GET /", "/a"), "conflicts"},
	} {
		h, err := http1.New(c.cfg)
		assert.Nil(t, h)
		assert.ErrorIs(t, err, reactor.ErrConfig)
		assert.ErrorContains(t, err, c.want)
	}
}
