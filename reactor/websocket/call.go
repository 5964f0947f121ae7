package websocket

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ringloop/ringloop/reactor"
)

// DialConfig describes a client's WebSocket. The zero value works.
//
// Conn.TLS is used for a wss URL, and may be nil. Conn.HandshakeTimeout also bounds the wait for
// the server's response.
type DialConfig struct {
	Config
	// Header has more fields for the request, such as Origin or Authorization. A Host takes the
	// place of the URL's. The handshake's own fields give [reactor.ErrConfig]. Dial copies it.
	Header http.Header
}

// StatusError is a server's refusal of a [Dial]. It wraps [ErrHandshake].
type StatusError struct {
	Status int // Such as 401.
	Header http.Header
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%v: the status is %d, want 101", ErrHandshake, e.Status)
}

// Unwrap returns [ErrHandshake].
func (*StatusError) Unwrap() error { return ErrHandshake }

// call is the client's side of the handshake: what it sends, and what it takes for an answer.
type call struct {
	addr    string
	conn    reactor.ConnConfig
	request []byte

	accept       [acceptSize]byte
	subprotocols []string
	compression  bool
	terms        terms
}

func newCall(rawURL string, cfg *DialConfig) (*call, error) {
	u, err := url.Parse(rawURL)
	switch {
	case err != nil:
		return nil, badSetting("the URL is malformed: %v", errors.Unwrap(err)) // Without the URL, and so its password.
	case u.Scheme != "ws" && u.Scheme != "wss" || u.Hostname() == "" || u.Fragment != "":
		return nil, badSetting("the URL is %q, want ws:// or wss://, a host and no fragment", u.Redacted())
	}
	c := &call{conn: cfg.Conn, subprotocols: slices.Clone(cfg.Subprotocols), compression: cfg.Compression}
	c.terms, err = cfg.terms()
	if err != nil {
		return nil, err
	}
	c.terms.client, c.conn.TLS = true, nil

	port := "80"
	if u.Scheme == "wss" {
		port, c.conn.TLS = "443", cmp.Or(cfg.Conn.TLS.Clone(), new(tls.Config))
		c.conn.TLS.NextProtos = []string{"http/1.1"} // A tls.Config that is shared may offer HTTP/2.
	}
	c.addr = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	return c, c.makeRequest(u, cfg.Header)
}

func (c *call) makeRequest(u *url.URL, extra http.Header) error {
	if err := checkHeader(extra); err != nil {
		return err
	}
	header := make(http.Header)
	for name, values := range extra {
		if ownsField(name) {
			return badSetting("the header %s is the handshake's own", name)
		}
		name = http.CanonicalHeaderKey(name)
		header[name] = append(header[name], values...)
	}
	r := &http.Request{Method: http.MethodGet, URL: u, Host: header.Get("Host"), Header: header}
	if u.User != nil && header.Get("Authorization") == "" {
		password, _ := u.User.Password()
		r.SetBasicAuth(u.User.Username(), password)
	}

	var nonce [nonceSize]byte
	rand.Read(nonce[:])
	key := base64.StdEncoding.EncodeToString(nonce[:])
	c.accept = acceptFor([]byte(key))
	header["Upgrade"], header["Connection"] = []string{protocolName}, []string{"Upgrade"}
	header[fieldKey], header[fieldVersion] = []string{key}, []string{version}
	if len(c.subprotocols) > 0 {
		header[fieldProtocol] = []string{strings.Join(c.subprotocols, ", ")}
	}
	if c.compression {
		header[fieldExtensions] = []string{deflateExtension}
	}

	var request bytes.Buffer
	if err := r.Write(&request); err != nil {
		return badSetting("%v", err)
	}
	c.request = request.Bytes()
	return nil
}

// checkResponse returns the terms that the head of a response agrees to, or nil for an interim one.
func (c *call) checkResponse(head []byte) (*terms, error) {
	r, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(head)), nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrHandshake, err)
	}
	defer r.Body.Close()
	field := func(name string) []byte { return []byte(strings.Join(r.Header.Values(name), ",")) }
	t, extension := c.terms, field(fieldExtensions)
	t.subprotocol, t.compressed = string(field(fieldProtocol)), len(extension) > 0

	switch {
	case r.StatusCode/100 == 1 && r.StatusCode != http.StatusSwitchingProtocols:
		return nil, nil
	case r.StatusCode != http.StatusSwitchingProtocols:
		return nil, &StatusError{r.StatusCode, r.Header}
	case !equalFold(field("Upgrade"), protocolName) || !hasToken(field("Connection"), "upgrade"):
		return nil, fmt.Errorf("%w: the response does not upgrade to websocket", ErrHandshake)
	case !bytes.Equal(field(fieldAccept), c.accept[:]):
		return nil, fmt.Errorf("%w: %s does not match the key", ErrHandshake, fieldAccept)
	case t.subprotocol != "" && !slices.Contains(c.subprotocols, t.subprotocol):
		return nil, fmt.Errorf("%w: the subprotocol %.80q was not offered", ErrHandshake, t.subprotocol)
	case t.compressed && (!c.compression || !meetsOffer(extension)):
		return nil, fmt.Errorf("%w: the extension %.200q was not offered", ErrHandshake, extension)
	}
	return &t, nil
}
