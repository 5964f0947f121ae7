package reactor_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/ringloop/ringloop/reactor"
)

func ExampleGroup_ListenPacket() {
	g, err := reactor.NewGroup(reactor.Config{})
	if err != nil {
		log.Fatal(err)
	}
	ln, err := g.ListenPacket("udp", "127.0.0.1:0", reactor.PacketHandlerFunc(func(c *reactor.PacketConn, p reactor.Packet) {
		_ = c.WriteTo(bytes.ToUpper(p.Data), p.From)
	}), reactor.PacketConfig{})
	if err != nil {
		log.Fatal(err)
	}

	ctx, answers := context.Background(), make(chan string, 1)
	client, err := g.Next().DialPacket(ctx, "udp", ln.Addr().String(), reactor.PacketHandlerFunc(func(_ *reactor.PacketConn, p reactor.Packet) {
		answers <- string(p.Data)
	}), reactor.PacketConfig{}).Wait(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err := client.Send(ctx, []byte("hello")); err != nil {
		log.Fatal(err)
	}
	fmt.Println(<-answers, g.Close())
	// Output: HELLO <nil>
}
