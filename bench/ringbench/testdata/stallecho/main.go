// Stallecho checks that ringbench catches a stall, which hardly shows in throughput. Its
// loop sleeps for 20 ms in every 300, so that it answers a fifteenth of all requests late:
//
//	go build -o /tmp/stallecho ./bench/ringbench/testdata/stallecho
//	ringbench -server-b '/tmp/stallecho {addr}' -budget p99=10ms
package main

import (
	"log"
	"os"
	"time"

	"github.com/ringloop/ringloop/reactor"
)

func main() {
	group, err := reactor.NewGroup(reactor.Config{Loops: 1})
	if err != nil {
		log.Fatal(err)
	}
	stalled := time.Now()
	_, err = group.Listen("tcp", os.Args[1], reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		if time.Since(stalled) > 300*time.Millisecond {
			stalled = time.Now()
			time.Sleep(20 * time.Millisecond)
		}
		_, _ = c.Write(in)
		return len(in)
	}), reactor.ListenConfig{})
	if err != nil {
		log.Fatal(err)
	}
	select {}
}
