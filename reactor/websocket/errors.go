package websocket

import (
	"errors"
	"fmt"

	"github.com/ringloop/ringloop/reactor"
)

// Errors that refuse or end a WebSocket. Test for them with [errors.Is]. A timeout is
// [os.ErrDeadlineExceeded], an end without a close frame is [io.ErrUnexpectedEOF], and a bad
// setting or argument is [reactor.ErrConfig].
var (
	// ErrHandshake is for a request or a response that does not open a WebSocket.
	ErrHandshake = errors.New("websocket: bad handshake")
	// ErrProtocol is for a peer that broke the protocol. It was sent [ProtocolError].
	ErrProtocol = errors.New("websocket: protocol error")
	// ErrInvalidText is for text that is not UTF-8. A peer that sent it was sent [InvalidPayload].
	ErrInvalidText = errors.New("websocket: text is not valid UTF-8")
	// ErrTooLarge is for a message past [Config.MaxMessage]. The peer was sent [MessageTooBig].
	ErrTooLarge = errors.New("websocket: message is too large")
)

func badSetting(format string, args ...any) error {
	return fmt.Errorf("%w: websocket: %s", reactor.ErrConfig, fmt.Sprintf(format, args...))
}

func violation(what string) error { return fmt.Errorf("%w: %s", ErrProtocol, what) }
