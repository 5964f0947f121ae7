//go:build !linux

package main

import (
	"errors"

	"github.com/ringloop/ringloop/bench/internal/cli"
)

var errNeedsLinux = errors.New("the comparison needs Linux; only 'ringbench serve' and 'ringbench report' work here")

var measuringCommands = []cli.Command{
	{Name: "ab", Refusal: errNeedsLinux},
	{Name: "load", Refusal: errNeedsLinux},
	{Name: "doctor", Refusal: errNeedsLinux},
}
