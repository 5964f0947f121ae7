package stream

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
)

// Package reactor exports and documents these.
var (
	ErrInputFull    = errors.New("ringloop: too much unused input")
	ErrOutputFull   = errors.New("ringloop: too much queued output")
	ErrAborted      = errors.New("ringloop: connection aborted")
	ErrHandshake    = errors.New("ringloop: TLS handshake failed")
	ErrPreface      = errors.New("ringloop: preface failed")
	ErrDetached     = errors.New("ringloop: connection detached")
	ErrBufferBudget = errors.New("ringloop: the group's buffer budget is used up")
)

var (
	errWriteClosed = fmt.Errorf("ringloop: write after CloseWrite: %w", net.ErrClosed)
	errFinishing   = fmt.Errorf("the connection is about to close: %w", net.ErrClosed)
	errBrokenPipe  = os.NewSyscallError("write", syscall.EPIPE)
	errTruncated   = fmt.Errorf("ringloop: TLS stream cut without close_notify: %w", io.ErrUnexpectedEOF)
)
