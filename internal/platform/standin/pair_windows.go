package standin

import (
	"errors"
	"fmt"
)

// A function written for Windows would start overlapped calls, which package net alone can finish.
var errWindows = fmt.Errorf("the portable back end lends no socket on Windows: %w", errors.ErrUnsupported)

// New fails, so the methods are never called.
func New() (Pair, error) { return Pair{}, errWindows }

func (*Pair) Close()                                         {}
func (*Pair) Show([]byte, bool) error                        { return errWindows }
func (*Pair) Taken() int                                     { return 0 }
func (*Pair) LimitWrites() error                             { return errWindows }
func (*Pair) Forward(func([]byte) (int, error)) (int, error) { return 0, errWindows }
