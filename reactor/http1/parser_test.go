package http1

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// framed is what a parser makes of the first request in its input.
type framed struct {
	Method, Target, Path, Query, Host, Body string
	Header, Trailer                         http.Header
	Length                                  int64
	KeepAlive                               bool
	Next                                    int // Where the next request starts.
}

// arrivals is input that comes in pieces, which end at the cuts.
type arrivals struct {
	input      []byte
	cuts       []int
	used, have int
}

// offer calls read as a connection would, until that has had enough input.
func (a *arrivals) offer(read func(in []byte) (used int, err error)) error {
	for {
		used, err := read(a.input[a.used:a.have:a.have])
		a.used += used
		switch {
		case err != errIncomplete || a.have == len(a.input):
			return err
		case len(a.cuts) == 0:
			a.have = len(a.input)
		default:
			a.have, a.cuts = a.cuts[0], a.cuts[1:]
		}
	}
}

// parsed is a request as our parser leaves it.
type parsed struct {
	head head
	body body
	data []byte
	next int
}

func parseInPieces(input []byte, cuts ...int) (p parsed, err error) {
	const limit = 1 << 10
	a, searched := arrivals{input: input, cuts: cuts}, 0
	err = a.offer(func(in []byte) (int, error) {
		defer func() { searched = len(in) }()
		if len(in) < limit && !mayEnd(in, searched) {
			return 0, errIncomplete
		} else if err := p.head.parse(in, limit); err != nil {
			return 0, err
		}
		return p.head.size, p.body.begin(p.head.ContentLength, limit, limit)
	})
	for err == nil && !p.body.ended() {
		err = a.offer(func(in []byte) (int, error) {
			data, used, err := p.body.read(in)
			p.data = append(p.data, data...)
			return used, err
		})
	}
	p.next = a.used
	return p, err
}

func (p *parsed) equals(q *parsed) bool {
	return p.next == q.next && p.head.size == q.head.size && bytes.Equal(p.data, q.data) &&
		bytes.Equal(p.head.Header.lines, q.head.Header.lines) && bytes.Equal(p.body.trailer.lines, q.body.trailer.lines)
}

func (p *parsed) framed() framed {
	h := &p.head
	return framed{
		h.Method, string(h.Target), string(h.Path), string(h.Query), string(h.Host), string(p.data),
		untouchedFields(fieldMap(h.Header)), untouchedFields(fieldMap(p.body.trailer)), h.ContentLength, h.keepAlive, p.next,
	}
}

func fieldMap(f Fields) http.Header {
	all := http.Header{}
	for name, value := range f.All() {
		all.Add(string(name), string(value))
	}
	return all
}

// untouchedFields leaves out those that net/http removes, adds or only announces.
func untouchedFields(all http.Header) http.Header {
	kept := http.Header{}
	for name, values := range all {
		if values != nil && !slices.Contains([]string{"Host", "Transfer-Encoding", "Trailer", "Cache-Control"}, name) {
			kept[name] = values
		}
	}
	return kept
}

func framedByNetHTTP(input []byte) (framed, error) {
	source := bytes.NewReader(input)
	in := bufio.NewReader(source)
	r, err := http.ReadRequest(in)
	if err != nil {
		return framed{}, err
	}
	data, err := io.ReadAll(r.Body)
	return framed{
		r.Method, r.RequestURI, r.URL.Path, r.URL.RawQuery, r.Host, string(data),
		untouchedFields(r.Header), untouchedFields(r.Trailer), r.ContentLength, !r.Close, len(input) - source.Len() - in.Buffered(),
	}, err
}

// checkFraming fails if a split changes the result, or if net/http accepts input and reads it
// another way. It returns who accepted it.
func checkFraming(t *testing.T, input []byte) (ours, theirs bool) {
	whole, refusal := parseInPieces(input)
	everyByte := make([]int, len(input))
	check := func(cuts ...int) {
		split, err := parseInPieces(input, cuts...)
		// A fault in a head or trailer that trickles is found only once that has ended.
		alike := err == nil && refusal == nil && split.equals(&whole) ||
			err != nil && refusal != nil && (err == errIncomplete || statusOf(err) == statusOf(refusal))
		if !alike {
			t.Fatalf("%q gives %v, but cut at %v it gives %v, or another request", input, refusal, cuts, err)
		}
	}
	for cut := range input {
		everyByte[cut] = cut
		check(cut)
	}
	check(everyByte...)

	want, err := framedByNetHTTP(input)
	if refusal == nil && err == nil {
		got := whole.framed()
		if got.Method == http.MethodConnect || got.Target == "*" { // Those are the fallback's, and have no path here.
			got.Path, got.Query, got.Host = want.Path, want.Query, want.Host
		} else if got.Target[0] != '/' && strings.Contains(got.Host, "%") { // Request.Host is not decoded.
			got.Host = want.Host
		}
		require.Equal(t, want, got, "%q", input)
	}
	return refusal == nil, err == nil
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func someOf(r *rand.Rand, most int, choices ...string) (joined string) {
	for range r.IntN(most + 1) {
		joined += oneOf(r, choices...)
	}
	return joined
}

func wellFormedRequest(r *rand.Rand) string {
	fields := func() string {
		return someOf(r, 3, "A: b\r\n", "a:\t c, d \r\n", "Empty:\r\n", "X-Long: caf\xc3\xa9\t0123456789: ~\r\n", "Connection: close\r\n", "connection: Keep-Alive, te\r\n")
	}
	data := func() string {
		return "x" + someOf(r, 4, "data", "\r\n", "0\r\n\r\n", "\x00\xff", "GET / HTTP/1.1\r\n")
	}
	target := oneOf(r, "", "", "http://other", "https://[::1]:8") + "/" + someOf(r, 4, "a", "/", "..", "%20", "%2f", ";b=@") + oneOf(r, "", "?", "?q=/?%41")
	version, framing, content := oneOf(r, http11, http11, http10), "", ""
	switch kind := r.IntN(4); {
	case kind == 1:
		content = data()
		framing = fmt.Sprintf(oneOf(r, "Content-Length: %d\r\n", "content-length:%04d \r\n"), len(content))
	case kind > 1 && version == http11:
		framing = oneOf(r, "Transfer-Encoding: chunked\r\n", "TRANSFER-ENCODING:\tChunked\r\n")
		for range r.IntN(3) {
			piece := data()
			content += fmt.Sprintf(oneOf(r, "%x", "%04X", "%x;a", "%x;a=\"b;c\""), len(piece)) + crlf + piece + crlf
		}
		content += oneOf(r, "0", "000", "0;z") + crlf + fields() + crlf
	}
	return oneOf(r, "GET", "HEAD", "POST", "M-SEARCH") + " " + target + " " + version + crlf +
		fields() + "Host: h:80\r\n" + framing + fields() + crlf + content
}

// mutate inserts, replaces or removes a few bytes, often at the start of a line.
func mutate(r *rand.Rand, request string) string {
	at := r.IntN(len(request))
	if r.IntN(3) == 0 {
		at = strings.LastIndexByte(request[:at], '\n') + 1
	}
	added := oneOf(r, "", "", " ", "\t", "\r", "\n", crlf, "\x00", "\x7f", "\x80", ":", ";", ",", "0", "1", "f", "+", "-", "%", "#", "?", "@",
		"Content-Length: 3\r\n", "Transfer-Encoding: chunked\r\n", "Transfer-Encoding: identity\r\n", "Host: i\r\n", "Trailer: A\r\n")
	return request[:at] + added + request[min(at+r.IntN(3), len(request)):]
}

const requestBehind = "GET /next HTTP/1.1\r\nHost: h\r\n\r\n"

func TestWellFormedRequestsAreFramedAsByNetHTTPAtEverySplit(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		request := wellFormedRequest(r)
		ours, theirs := checkFraming(t, []byte(request+oneOf(r, "", requestBehind)))
		require.True(t, ours && theirs, "%q: accepted by us %t, by net/http %t", request, ours, theirs)
	}
}

func TestMutatedRequestsThatBothAcceptAreFramedAlike(t *testing.T) {
	const rounds = 1500
	r, compared := rand.New(rand.NewPCG(2, 2)), 0
	for range rounds {
		request := wellFormedRequest(r)
		for range 1 + r.IntN(2) {
			request = mutate(r, request)
		}
		if ours, theirs := checkFraming(t, []byte(request+requestBehind)); ours && theirs {
			compared++
		}
	}
	assert.Greater(t, compared, rounds/10)
}

func FuzzHead(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 20 {
		f.Add([]byte(wellFormedRequest(r)))
	}
	f.Add([]byte("OPTIONS * HTTP/1.0\r\n\r\n"))
	f.Add([]byte("\r\nCONNECT h:1 HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\n\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) { checkFraming(t, input[:min(len(input), 1200)]) })
}

func FuzzChunkedBody(f *testing.F) {
	for _, seed := range []string{"0\r\n\r\n", "1;a=b\r\nx\r\n0\r\nA: b\r\n\r\nnext", "7fffffffffffffff\r\n", "2\r\nab\n0\n\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, chunks string) {
		checkFraming(t, []byte("PUT / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n"+chunks[:min(len(chunks), 1200)]))
	})
}

// textSpan reads eight bytes at a time, where a borrow can spill from one byte to the next.
func TestTextEndsAtTheFirstControlCharacterWhereverItIs(t *testing.T) {
	for _, filler := range []byte{' ', '~', 0x80, 0xff, '\t'} {
		for b := range 256 {
			for at := range 17 {
				text, want := bytes.Repeat([]byte{filler}, 17), 17
				text[at] = byte(b)
				if b < ' ' && b != '\t' || b == 0x7f {
					want = at
				}
				if got := textSpan(text); got != want {
					t.Fatalf("%q: got %d, want %d", text, got, want)
				}
			}
		}
	}
}

// 64 bytes is a size class of Go's allocator, and all that an idle connection keeps here.
func TestConnStaysSmall(t *testing.T) {
	assert.LessOrEqual(t, unsafe.Sizeof(conn{}), uintptr(64))
}

func BenchmarkParseHead(b *testing.B) {
	for _, c := range []struct{ name, head string }{
		{"short", requestBehind},
		{"browser", "GET /articles/2024/loops?page=2 HTTP/1.1\r\nHost: www.example.com\r\nConnection: keep-alive\r\n" +
			"User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0\r\n" +
			"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8\r\nAccept-Language: en-US,en;q=0.5\r\n" +
			"Accept-Encoding: gzip, deflate, br, zstd\r\nCookie: id=0123456789abcdef0123456789abcdef; theme=dark\r\n" +
			"Sec-Fetch-Dest: document\r\nSec-Fetch-Mode: navigate\r\nSec-Fetch-Site: none\r\n\r\n"},
	} {
		b.Run(c.name, func(b *testing.B) {
			var h head
			in := []byte(c.head)
			b.SetBytes(int64(len(in)))
			b.ReportAllocs()
			for b.Loop() {
				if err := h.parse(in, 64<<10); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
