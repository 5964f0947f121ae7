//go:build linux

// Slowecho checks that ringbench catches a known difference. Both sides run on
// epoll, but when RINGLOOP_BACKEND names io_uring the server burns a tenth more CPU:
//
//	go build -o /tmp/slowecho ./bench/ringbench/testdata/slowecho
//	ringbench -server '/tmp/slowecho {addr}'
package main

import (
	"log"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/reactor"
)

func main() {
	group, err := reactor.NewGroup(reactor.Config{Backend: reactor.Epoll, Loops: 1})
	if err != nil {
		log.Fatal(err)
	}
	slowed := os.Getenv("RINGLOOP_BACKEND") == "io_uring"
	messages, burnedUntil := 0, int64(0)
	_, err = group.Listen("tcp", os.Args[1], reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		messages++
		if slowed && messages%64 == 0 {
			now := threadCPU()
			for end := now + (now-burnedUntil)/10; burnedUntil < end; {
				burnedUntil = threadCPU()
			}
		}
		_, _ = c.Write(in)
		return len(in)
	}), reactor.ListenConfig{})
	if err != nil {
		log.Fatal(err)
	}
	select {}
}

func threadCPU() int64 {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t)
	return t.Nano()
}
