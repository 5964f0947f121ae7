// Package epoll is ringloop's epoll back end, for any Linux that Go runs on, on amd64 or arm64.
//
// Programs reach it through package reactor. They need this one only for
// [Options], a plain value that is safe from any goroutine.
package epoll

import (
	"cmp"
	"errors"
	"fmt"
)

// Options sizes each loop's epoll instance. A zero field takes its default.
type Options struct {
	// Events is how many ready descriptors one system call can return, up to
	// 65,536. It bounds the length of a turn. The default is 128.
	Events int
	// BufferSize is the size of the loop's one receive buffer, and so the most
	// that a connection reads in a turn. It is at most 16 MiB, by default 256 KiB.
	BufferSize int
}

func (o Options) withDefaults() Options {
	return Options{Events: cmp.Or(o.Events, 128), BufferSize: cmp.Or(o.BufferSize, 256<<10)}
}

// Validate returns an error that names each field out of range.
func (o Options) Validate() error {
	return errors.Join(check("Events", o.Events, 1<<16), check("BufferSize", o.BufferSize, 16<<20))
}

func check(field string, n, most int) error {
	if n < 0 || n > most {
		return fmt.Errorf("epoll.Options.%s is %d, want 1 to %d", field, n, most)
	}
	return nil
}
