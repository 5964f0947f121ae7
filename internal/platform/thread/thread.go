// Package thread identifies the caller, which is how a loop knows its own goroutine.
package thread

import "runtime"

// ID returns a number, never zero. While a goroutine is locked to its thread, its number stays
// the same and no other goroutine gets it. On Linux that costs a system call.
func ID() int64 { return id() }

// goroutineID serves where only cgo could ask for a thread's id. It takes microseconds.
func goroutineID() (id int64) {
	const prefix = "goroutine " // A trace starts as in "goroutine 18 [running]:".
	var trace [len(prefix) + 20]byte
	for _, digit := range trace[len(prefix):runtime.Stack(trace[:], false)] {
		if digit < '0' || digit > '9' {
			break
		}
		id = 10*id + int64(digit-'0')
	}
	return id
}
