package serve

import (
	"errors"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
)

var proxyProtocol bool // Set by Main.

// WithFlags adds to cfg what the command line asks of a listener. [Listen] calls it.
func WithFlags(cfg reactor.ListenConfig) reactor.ListenConfig {
	if proxyProtocol {
		proxy := codec.Proxy(netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128"))
		cfg.Prefaces = append([]reactor.Preface{proxy}, cfg.Prefaces...)
	}
	return cfg
}

var sizeSyntax = regexp.MustCompile(`^(\d+) ?(?:([kmg])(?:i?b)?|b)?$`)

// parseSize reads a number of bytes. All units are powers of 1,024.
func parseSize(text string) (int, error) {
	if m := sizeSyntax.FindStringSubmatch(strings.ToLower(text)); m != nil {
		shift := map[string]int{"k": 10, "m": 20, "g": 30}[m[2]]
		if n, err := strconv.ParseInt(m[1], 10, 64-shift); err == nil {
			return int(n) << shift, nil
		}
	}
	return 0, errors.New("want a size such as 64MiB or 2GiB, or 0 for none")
}
