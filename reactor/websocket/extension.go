package websocket

import (
	"bytes"
	"strconv"
)

const (
	// deflateExtension is both our offer and our answer. Neither side may refer to earlier
	// messages, which is what frees a connection from keeping a compressor or a window.
	deflateExtension = "permessage-deflate; server_no_context_takeover; client_no_context_takeover"
	// deflateWithWindow answers an offer that names the server's window.
	deflateWithWindow = deflateExtension + "; server_max_window_bits=15"

	// The sizes of a window, in bits. Package flate compresses only with the largest.
	minWindow, maxWindow = 8, 15
)

// deflateParams are those of one offer or answer of permessage-deflate (RFC 7692, section 7.1).
type deflateParams struct {
	serverNoTakeover, clientNoTakeover bool
	serverWindow, clientWindow         int // Zero if absent.
}

// parseDeflate reports false for another extension, and for a parameter that is unknown,
// repeated or out of range.
func parseDeflate(extension []byte) (p deflateParams, ok bool) {
	name, params := cutItem(extension, ';')
	ok = equalFold(name, "permessage-deflate")
	for ok && len(params) > 0 {
		var param []byte
		param, params = cutItem(params, ';')
		name, value, hasValue := bytes.Cut(param, []byte("="))
		name = trimSpace(name)
		switch {
		case equalFold(name, "server_no_context_takeover"):
			ok, p.serverNoTakeover = !p.serverNoTakeover && !hasValue, true
		case equalFold(name, "client_no_context_takeover"):
			ok, p.clientNoTakeover = !p.clientNoTakeover && !hasValue, true
		case equalFold(name, "server_max_window_bits") && p.serverWindow == 0:
			p.serverWindow, ok = parseWindow(value)
		case equalFold(name, "client_max_window_bits") && p.clientWindow == 0 && hasValue:
			p.clientWindow, ok = parseWindow(value)
		case equalFold(name, "client_max_window_bits") && p.clientWindow == 0:
			p.clientWindow = maxWindow
		default:
			ok = false
		}
	}
	return p, ok
}

func parseWindow(value []byte) (size int, ok bool) {
	value = trimSpace(value)
	if n := len(value); n > 2 && value[0] == '"' && value[n-1] == '"' {
		value = value[1 : n-1]
	}
	for size = minWindow; size <= maxWindow; size++ {
		if string(value) == strconv.Itoa(size) {
			return size, true
		}
	}
	return 0, false
}

// answerOffers returns the answer to the first of a client's offers that can be met, or "".
func answerOffers(offers []byte) string {
	for len(offers) > 0 {
		var offer []byte
		offer, offers = cutItem(offers, ',')
		switch p, ok := parseDeflate(offer); {
		case ok && p.serverWindow == 0:
			return deflateExtension
		case ok && p.serverWindow == maxWindow:
			return deflateWithWindow
		}
	}
	return ""
}

// meetsOffer reports whether a server's answer is one that our offer allows.
func meetsOffer(answer []byte) bool {
	extension, others := cutItem(answer, ',')
	p, ok := parseDeflate(extension)
	return ok && len(others) == 0 && p.serverNoTakeover && p.clientWindow == 0
}
