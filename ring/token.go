//go:build linux && (amd64 || arm64)

package ring

import "github.com/ringloop/ringloop/internal/selector"

// token is a request's user data: its slot in the low half, then its operation.
type token uint64

const (
	fileFlag   token = 1 << 60 // A file operation, whose slot is its place in files.inFlight.
	epollToken token = 1 << 61 // The poll on the selector's epoll instance.
	wakeToken  token = 1 << 62 // The poll on the loop's eventfd.
	cancelFlag token = 1 << 63 // A cancellation of the rest of the token.
)

func newToken(slot selector.Slot, op selector.Op) token { return token(slot) | token(op)<<32 }

func (t token) slot() selector.Slot { return selector.Slot(t) }

func (t token) op() selector.Op { return selector.Op(t >> 32) }
