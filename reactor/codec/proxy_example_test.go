package codec_test

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/netip"
	"os"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
)

func ExampleProxy() {
	group, err := reactor.NewGroup(reactor.Config{Loops: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer group.Close()

	greet := reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		fmt.Fprintln(c, "hello,", c.RemoteAddr())
		c.Close()
		return len(in)
	})
	var cfg reactor.ListenConfig
	cfg.Prefaces = []reactor.Preface{codec.Proxy(netip.MustParsePrefix("127.0.0.1/32"))}
	ln, err := group.Listen("tcp", "127.0.0.1:0", greet, cfg)
	if err != nil {
		log.Fatal(err)
	}

	balancer, err := net.Dial("tcp", ln.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	defer balancer.Close()
	fmt.Fprint(balancer, "PROXY TCP4 192.0.2.1 198.51.100.2 50000 443\r\n", "hi")
	if _, err := io.Copy(os.Stdout, balancer); err != nil {
		log.Fatal(err)
	}
	// Output: hello, 192.0.2.1:50000
}
