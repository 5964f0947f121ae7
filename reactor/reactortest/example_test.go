package reactortest_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

// shout answers each line in capitals.
var shout = reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
	end := bytes.IndexByte(in, '\n') + 1
	_, _ = c.Write(bytes.ToUpper(in[:end]))
	return end
})

func Example() {
	t := new(fakeT) // In a test, this is the *testing.T.
	defer t.end()

	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(shout, reactor.ConnConfig{Timeouts: reactor.Timeouts{ReadIdle: time.Hour}})

	peer.Send("hel", "lo\nwor")
	fmt.Printf("%q\n", peer.Received())
	peer.Trickle("ld\n")
	fmt.Printf("%q\n", peer.Received())

	sim.Advance(59 * time.Minute)
	fmt.Println("closed:", peer.Closed())
	sim.Advance(time.Minute)
	fmt.Println("timed out:", errors.Is(peer.Err(), os.ErrDeadlineExceeded))
	// Output:
	// "HELLO\n"
	// "WORLD\n"
	// closed: false
	// timed out: true
}

// A handler that dials finds a Server where it expects its upstream.
func ExampleSim_Listen() {
	t := new(fakeT) // In a test, this is the *testing.T.
	defer t.end()

	sim := reactortest.New(t, reactor.Config{})
	server := sim.Listen("tcp", "192.0.2.1:7000")
	sim.Loop().Dial(context.Background(), "tcp", "192.0.2.1:7000", shout, reactor.ConnConfig{})

	upstream := server.Accept()
	upstream.Send("hello\n")
	fmt.Print(upstream.Received())
	// Output: HELLO
}
