//go:build linux

package load

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// page is what an HTTP server must answer to every request.
type page struct {
	request []byte // Up to its ID.
	body    []byte
	withID  bool // The response repeats the request's ID.
}

// expectedPage returns Config.Body with an ID, or else what the server answers to one request.
func expectedPage(ctx context.Context, cfg Config, addr string) (page, error) {
	p := page{request: []byte(cfg.requestHead() + idField + ": "), body: cfg.Body, withID: true}
	if cfg.Body != nil {
		return p, nil
	}
	c, err := (&net.Dialer{Timeout: cfg.Timeout}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return p, err
	}
	defer func() { _ = c.Close() }()
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	if err := errors.Join(c.SetDeadline(time.Now().Add(cfg.Timeout)), p.learn(c)); err != nil {
		return p, fmt.Errorf("GET %s: %w", cfg.Path, err)
	}
	return p, nil
}

func (p *page) learn(c io.ReadWriter) error {
	id := requestID(0, -1)
	if _, err := c.Write(p.appendRequest(nil, id)); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(c, 2*maxWindow)), nil) //nolint:bodyclose // Closing would read on, and c has its own owner.
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("the answer is %q, not 200", response.Status)
	}
	p.withID = response.Header.Get(idField) == string(id[:])
	p.body, err = io.ReadAll(io.LimitReader(response.Body, maxWindow+1))
	if len(p.body) > maxWindow {
		return fmt.Errorf("the body is more than %d MiB", maxWindow>>20)
	}
	return err
}

func (p *page) appendRequest(out []byte, id id) []byte {
	return append(append(append(out, p.request...), id[:]...), "\r\n\r\n"...)
}

// idField carries a request's ID, which shows a response that is repeated or misrouted.
const idField = "X-Request-Id"

type id [16]byte

// requestID returns the client and the request's number, in hexadecimal.
func requestID(client int, number int64) (id id) {
	for i, bits := len(id)-1, uint64(client)<<40|uint64(number)&(1<<40-1); i >= 0; i, bits = i-1, bits>>4 {
		id[i] = "0123456789abcdef"[bits&0xf]
	}
	return id
}
