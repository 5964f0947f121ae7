//go:build unix

package echo

import (
	"os"
	"os/signal"
	"syscall"
)

// CountSignal makes a server print its Counters on standard output, as a line of JSON.
const CountSignal = syscall.SIGUSR1

func notifyCount(signals chan<- os.Signal) { signal.Notify(signals, CountSignal) }
