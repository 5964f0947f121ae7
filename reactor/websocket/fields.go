package websocket

import (
	"bytes"
	"crypto/sha1"
	"encoding/base64"
	"net/http"
	"strings"
)

// The fields of a handshake, spelled as in the RFC.
const (
	fieldKey        = "Sec-WebSocket-Key"
	fieldAccept     = "Sec-WebSocket-Accept"
	fieldVersion    = "Sec-WebSocket-Version"
	fieldProtocol   = "Sec-WebSocket-Protocol"
	fieldExtensions = "Sec-WebSocket-Extensions"
)

const (
	protocolName = "websocket"
	version      = "13"

	nonceSize        = 16
	encodedNonceSize = 24
	acceptSize       = 28
)

// acceptFor returns the server's answer to a key of encodedNonceSize (RFC 6455, section 4.2.2).
func acceptFor(key []byte) (accept [acceptSize]byte) {
	const suffix = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
	var joined [encodedNonceSize + len(suffix)]byte
	copy(joined[:], key)
	copy(joined[encodedNonceSize:], suffix)
	sum := sha1.Sum(joined[:])
	base64.StdEncoding.Encode(accept[:], sum[:])
	return accept
}

func validKey(key []byte) bool {
	if len(key) != encodedNonceSize {
		return false
	}
	var nonce [encodedNonceSize]byte
	n, err := base64.StdEncoding.Decode(nonce[:], key)
	return err == nil && n == nonceSize
}

// cutItem returns the first item of a list, without the space around it, and the rest.
// A separator inside quotes is part of its item.
func cutItem(list []byte, separator byte) (item, rest []byte) {
	item, quoted := list, false
	for i := 0; i < len(list); i++ {
		switch b := list[i]; {
		case b == '\\' && quoted:
			i++
		case b == '"':
			quoted = !quoted
		case b == separator && !quoted:
			return trimSpace(list[:i]), list[i+1:]
		}
	}
	return trimSpace(item), nil
}

func trimSpace(s []byte) []byte { return bytes.Trim(s, " \t") }

// hasToken reports whether a list with commas has the token, in any case.
func hasToken(list []byte, token string) bool {
	for len(list) > 0 {
		var item []byte
		item, list = cutItem(list, ',')
		if equalFold(item, token) {
			return true
		}
	}
	return false
}

// equalFold ignores the case of ASCII letters alone. Unicode's folding would take a Kelvin sign for k.
func equalFold[T string | []byte](a []byte, b T) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		if lower(a[i]) != lower(b[i]) {
			return false
		}
	}
	return true
}

func lower(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}

func isToken(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// checkHeader refuses the application's fields that package http would silently change or drop.
func checkHeader(header http.Header) error {
	isControl := func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }
	for name, values := range header {
		if !isToken(name) {
			return badSetting("the header name %q is not an HTTP token", name)
		}
		for _, value := range values {
			if strings.ContainsFunc(value, isControl) {
				return badSetting("the value of the header %s has a control character", name)
			}
		}
	}
	return nil
}

// ownsField reports whether a field is the handshake's to set, or would give it a body.
func ownsField(name string) bool {
	for _, own := range [...]string{
		"Upgrade", "Connection", "Content-Length", "Transfer-Encoding",
		fieldKey, fieldAccept, fieldVersion, fieldProtocol, fieldExtensions,
	} {
		if strings.EqualFold(name, own) {
			return true
		}
	}
	return false
}
