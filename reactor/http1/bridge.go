package http1

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"time"
)

// bridgePiece is how much of a body crosses between a goroutine and the loop at a time.
const bridgePiece = 32 << 10

// serve is given each request of HTTP/2, on a goroutine of its own.
func (h *http2Conn) serve(w http.ResponseWriter, r *http.Request) {
	raw := asHTTP1(r)
	var parsed head
	var route *route
	var err error
	if r.Method != http.MethodConnect { // Its target has another form, and no route takes it.
		err = parsed.parse(raw, h.server.maxHeader)
	}
	if err == nil {
		route, err = h.server.admit(&parsed, new(body))
	}
	switch {
	case err != nil:
		http.Error(w, err.Error(), statusOf(err))
	case route != nil:
		h.bridge(w, r, raw)
	default:
		if r.Body != http.NoBody && r.Method != http.MethodConnect {
			// ParseForm would drop its own limit if it could see the type.
			r.Body = struct{ io.ReadCloser }{http.MaxBytesReader(w, r.Body, h.server.maxFallbackBody)}
		}
		h.server.fallback.ServeHTTP(w, r)
	}
}

var notBridged = map[string]bool{"Host": true, "Content-Length": true, "Transfer-Encoding": true, "Expect": true}

// asHTTP1 returns r's head. HTTP/2 has allowed no line break in any part of it.
func asHTTP1(r *http.Request) []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "%s %s %s\r\nHost: %s\r\n", r.Method, r.RequestURI, http11, r.Host)
	_ = r.Header.WriteSubset(&b, notBridged) // A Buffer takes everything.
	if r.ContentLength == chunked {
		b.WriteString("Transfer-Encoding: chunked" + crlf)
	} else if r.ContentLength > 0 {
		fmt.Fprintf(&b, "Content-Length: %d\r\n", r.ContentLength)
	}
	b.WriteString(crlf)
	return b.Bytes()
}

// bridge serves r with a route, as a proxy would.
func (h *http2Conn) bridge(w http.ResponseWriter, r *http.Request, head []byte) {
	s := h.newStream(r.Context())
	client := patientClient{w, r.Body, http.NewResponseController(w), h.server.stallTimeout}
	client.dropDeadlines()
	forwarded := make(chan struct{})
	go func() {
		defer close(forwarded)
		if err := forwardRequest(s.input(), head, r, client); err != nil {
			s.inputFailed(err)
		}
	}()
	defer func() { // That goroutine must not use w once this has returned.
		s.end()
		_ = r.Body.Close()
		<-forwarded
	}()
	if err := forwardResponse(client, r, bufio.NewReader(s.output)); err != nil {
		panic(http.ErrAbortHandler) // It resets the stream.
	}
}

func forwardRequest(to io.Writer, head []byte, r *http.Request, body io.Reader) error {
	if _, err := to.Write(head); err != nil || r.ContentLength == 0 {
		return err
	}
	if r.ContentLength != chunked {
		_, err := io.Copy(to, body)
		return err
	}
	whole := bufio.NewWriterSize(to, 2*bridgePiece) // It joins each chunk's three writes.
	chunks := httputil.NewChunkedWriter(whole)
	if _, err := io.Copy(flushing{chunks, whole.Flush}, body); err != nil {
		return err
	}
	_ = chunks.Close() // Flush has the error of any of these.
	_ = r.Trailer.Write(whole)
	_, _ = whole.WriteString(crlf)
	return whole.Flush()
}

func forwardResponse(client patientClient, r *http.Request, from *bufio.Reader) error {
	response, err := http.ReadResponse(from, r)
	if err != nil {
		return err
	}
	header := client.w.Header()
	clear(header) // Of an interim response.
	maps.Copy(header, response.Header)
	client.w.WriteHeader(response.StatusCode)
	if response.StatusCode < http.StatusOK {
		return forwardResponse(client, r, from)
	}
	flush := func() error { // What has arrived together leaves together.
		if from.Buffered() > 0 && response.ContentLength != unknownLength {
			return nil
		}
		return client.flush()
	}
	if err := flush(); err != nil {
		return err
	}
	if _, err := io.Copy(flushing{client, flush}, response.Body); err != nil {
		return err
	}
	for name, values := range response.Trailer {
		header[http.TrailerPrefix+name] = values
	}
	_, err = from.WriteTo(io.Discard) // It waits for End, which may come long after the last byte.
	return err
}

// flushing flushes after each Write.
type flushing struct {
	w     io.Writer
	flush func() error
}

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err == nil {
		err = f.flush()
	}
	return n, err
}

// patientClient reads a request's body and writes its response, with StallTimeout for each call.
type patientClient struct {
	w       http.ResponseWriter
	body    io.Reader
	control *http.ResponseController
	stall   time.Duration
}

func (c patientClient) Read(p []byte) (int, error) {
	defer c.limit(c.control.SetReadDeadline)()
	return c.body.Read(p)
}

func (c patientClient) Write(p []byte) (int, error) {
	defer c.limit(c.control.SetWriteDeadline)()
	return c.w.Write(p)
}

func (c patientClient) flush() error {
	defer c.limit(c.control.SetWriteDeadline)()
	return c.control.Flush()
}

// dropDeadlines undoes the ReadTimeout and WriteTimeout of the fallback.
func (c patientClient) dropDeadlines() {
	_ = c.control.SetReadDeadline(time.Time{}) // HTTP/2 supports both.
	_ = c.control.SetWriteDeadline(time.Time{})
}

// limit sets a deadline until lift is called. One that stayed would end the stream even between calls.
func (c patientClient) limit(setDeadline func(time.Time) error) (lift func()) {
	if c.stall > 0 {
		_ = setDeadline(time.Now().Add(c.stall)) // HTTP/2 supports both.
	}
	return func() { _ = setDeadline(time.Time{}) }
}
