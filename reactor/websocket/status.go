package websocket

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"
)

// Code says why a WebSocket is closed (RFC 6455, section 7.4). Libraries may also use those from
// 3000 to 3999, and applications those from 4000 to 4999.
type Code uint16

// The registered codes.
const (
	NormalClosure      Code = 1000
	GoingAway          Code = 1001
	ProtocolError      Code = 1002
	UnsupportedData    Code = 1003
	NoStatus           Code = 1005 // A close frame that has no code. It is never sent as one.
	AbnormalClosure    Code = 1006 // No close frame. It cannot be sent.
	InvalidPayload     Code = 1007
	PolicyViolation    Code = 1008
	MessageTooBig      Code = 1009
	MandatoryExtension Code = 1010
	InternalError      Code = 1011
	ServiceRestart     Code = 1012
	TryAgainLater      Code = 1013
	BadGateway         Code = 1014
)

const (
	codeSize  = 2
	maxReason = maxShort - codeSize
)

func (c Code) allowedOnWire() bool {
	return c >= NormalClosure && c <= UnsupportedData || c >= InvalidPayload && c <= BadGateway || c >= 3000 && c <= 4999
}

// status is what a close frame says.
type status struct {
	code   Code
	reason string
}

// check returns why s cannot be sent.
func (s status) check() error {
	switch {
	case s == status{code: NoStatus}:
		return nil
	case !s.code.allowedOnWire():
		return badSetting("the close code %d cannot be sent", s.code)
	case len(s.reason) > maxReason:
		return badSetting("a close reason of %d bytes, want at most %d", len(s.reason), maxReason)
	case !utf8.ValidString(s.reason):
		return ErrInvalidText
	}
	return nil
}

func (s status) payload() []byte {
	if s.code == NoStatus {
		return nil
	}
	return append(binary.BigEndian.AppendUint16(nil, uint16(s.code)), s.reason...)
}

func parseStatus(payload []byte) (status, error) {
	switch len(payload) {
	case 0:
		return status{code: NoStatus}, nil
	case 1:
		return status{}, violation("a close frame has half a code")
	}
	switch code, reason := Code(binary.BigEndian.Uint16(payload)), payload[codeSize:]; {
	case !code.allowedOnWire():
		return status{}, violation(fmt.Sprintf("the close code %d is not allowed", code))
	case !utf8.Valid(reason):
		return status{}, ErrInvalidText
	default:
		return status{code, string(reason)}, nil
	}
}

// statusFor returns what to tell a peer about its fault.
func statusFor(fault error) status {
	code := ProtocolError
	switch {
	case errors.Is(fault, ErrInvalidText):
		code = InvalidPayload
	case errors.Is(fault, ErrTooLarge):
		code = MessageTooBig
	}
	return status{code: code}
}
