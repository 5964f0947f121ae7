package websocket

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"

	"github.com/ringloop/ringloop/reactor"
)

// Upgrader is the server's side of the handshake. Any number of goroutines and loops may share one.
type Upgrader struct {
	subprotocols []string
	compression  bool
	allowOrigin  func(origin string) bool
	adopted      reactor.ConnConfig

	// outcomes has the terms for each subprotocol, and last for none, so that an upgrade makes none.
	outcomes []struct{ plain, compressed terms }
}

// NewUpgrader returns an Upgrader, or [reactor.ErrConfig]. Any goroutine may call it.
func NewUpgrader(cfg Config) (*Upgrader, error) {
	plain, err := cfg.terms()
	if err != nil {
		return nil, err
	}
	if cfg.Conn.TLS != nil || len(cfg.Conn.Prefaces) > 0 {
		return nil, badSetting("Conn has TLS or Prefaces, which cannot begin after a request: give them to the listener")
	}
	u := &Upgrader{subprotocols: slices.Clone(cfg.Subprotocols), compression: cfg.Compression, allowOrigin: cfg.AllowOrigin, adopted: cfg.Conn}
	for _, name := range slices.Concat(cfg.Subprotocols, []string{""}) {
		plain.subprotocol = name
		compressed := plain
		compressed.compressed = true
		u.outcomes = append(u.outcomes, struct{ plain, compressed terms }{plain, compressed})
	}
	return u, nil
}

// request is what matters in a client's handshake, whichever server has parsed it.
type request struct {
	method  string
	host    []byte
	http11  bool
	hasBody bool

	// note fills in the rest.
	upgrade, connection  bool // Each has its token.
	key, version, origin []byte
	repeated             bool   // One of those three came twice.
	rank                 int    // Of the best subprotocol so far, counted back from none.
	extension            string // Our answer.
}

// note takes in one of a request's fields. The value must last as long as r.
func (u *Upgrader) note(r request, name, value []byte) request {
	switch {
	case equalFold(name, "Upgrade"):
		r.upgrade = r.upgrade || hasToken(value, protocolName)
	case equalFold(name, "Connection"):
		r.connection = r.connection || hasToken(value, "upgrade")
	case equalFold(name, fieldKey):
		r.repeated, r.key = r.repeated || r.key != nil, value
	case equalFold(name, fieldVersion):
		r.repeated, r.version = r.repeated || r.version != nil, value
	case equalFold(name, "Origin"):
		r.repeated, r.origin = r.repeated || r.origin != nil, value
	case equalFold(name, fieldProtocol):
		r.rank = max(r.rank, u.bestRank(value))
	case equalFold(name, fieldExtensions) && u.compression && r.extension == "":
		r.extension = answerOffers(value)
	}
	return r
}

func (u *Upgrader) bestRank(offers []byte) (rank int) {
	for len(offers) > 0 {
		var offer []byte
		offer, offers = cutItem(offers, ',')
		if i := slices.Index(u.subprotocols, string(offer)); i >= 0 {
			rank = max(rank, len(u.subprotocols)-i)
		}
	}
	return rank
}

// refusal is the answer to a request that opens no WebSocket.
type refusal struct {
	status int
	why    string
	fields [][2]string
}

var (
	notGET       = &refusal{http.StatusMethodNotAllowed, "the method must be GET", [][2]string{{"Allow", http.MethodGet}}}
	notUpgrade   = &refusal{http.StatusBadRequest, "the request must be HTTP/1.1 with no body, and ask to upgrade to websocket", nil}
	wrongVersion = &refusal{http.StatusUpgradeRequired, fieldVersion + " must be " + version, [][2]string{{fieldVersion, version}, {"Upgrade", protocolName}}}
	repeated     = &refusal{http.StatusBadRequest, "the key, the version or the origin is given twice", nil}
	badKey       = &refusal{http.StatusBadRequest, fieldKey + " must be 16 bytes in base64", nil}
	crossOrigin  = &refusal{http.StatusForbidden, "the origin is not allowed", nil}
)

func (r *refusal) err() error { return fmt.Errorf("%w: %s", ErrHandshake, r.why) }

// check returns the terms of the connection that r opens, or else its refusal.
func (u *Upgrader) check(r *request) (*terms, *refusal) {
	switch {
	case r.method != http.MethodGet:
		return nil, notGET
	case !r.http11 || r.hasBody || !r.upgrade || !r.connection:
		return nil, notUpgrade
	case r.repeated:
		return nil, repeated
	case string(r.version) != version:
		return nil, wrongVersion
	case !validKey(r.key):
		return nil, badKey
	case r.origin != nil && !sameOrigin(r.origin, r.host) && (u.allowOrigin == nil || !u.allowOrigin(string(r.origin))):
		return nil, crossOrigin
	}
	outcome := &u.outcomes[len(u.subprotocols)-r.rank]
	if r.extension != "" {
		return &outcome.compressed, nil
	}
	return &outcome.plain, nil
}

// sameOrigin compares hosts and ports. The request's scheme is unknown behind a proxy that ends TLS.
func sameOrigin(origin, host []byte) bool {
	scheme, authority, _ := bytes.Cut(origin, []byte("://"))
	usualPort := []byte(":80")
	if equalFold(scheme, "https") || equalFold(scheme, "wss") {
		usualPort = []byte(":443")
	}
	return len(authority) > 0 && equalFold(bytes.TrimSuffix(authority, usualPort), bytes.TrimSuffix(host, usualPort))
}
