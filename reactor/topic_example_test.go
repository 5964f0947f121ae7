package reactor_test

import (
	"fmt"
	"io"
	"log"
	"net"

	"github.com/ringloop/ringloop/reactor"
)

// A chat room: what one connection says, all of them hear.
func ExampleTopic() {
	g, err := reactor.NewGroup(reactor.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer g.Close()
	room, err := g.NewTopic(reactor.TopicConfig{MaxQueued: 1 << 20})
	if err != nil {
		log.Fatal(err)
	}
	ln, err := g.Listen("tcp", "127.0.0.1:0", chatRoom{Topic: room}, reactor.ListenConfig{})
	if err != nil {
		log.Fatal(err)
	}

	client, err := net.Dial("tcp", ln.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	fmt.Fprint(client, "hello")
	heard, _ := io.ReadAll(io.LimitReader(client, 5))
	fmt.Printf("%s\n", heard)
	// Output: hello
}

type chatRoom struct {
	reactor.BaseHandler
	*reactor.Topic
}

func (r chatRoom) OnOpen(c *reactor.Conn) { _ = r.Subscribe(c) }

func (r chatRoom) OnData(c *reactor.Conn, in []byte) int {
	if _, err := r.Publish(in); err != nil {
		c.Abort(err)
	}
	return len(in)
}
