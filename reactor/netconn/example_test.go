package netconn_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// An HTTP server and its client, both on loops.
func Example() {
	g, err := reactor.NewGroup(reactor.Config{})
	check(err)
	ln, err := netconn.Listen(g, "tcp", "127.0.0.1:0", reactor.ListenConfig{})
	check(err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(w, "you asked for", r.URL.Path)
	})}
	go func() { _ = server.Serve(ln) }()

	dialer := &netconn.Dialer{Group: g}
	client := &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}}
	resp, err := client.Get("http://" + ln.Addr().String() + "/tea")
	check(err)
	_, err = io.Copy(os.Stdout, resp.Body)
	check(err)
	check(resp.Body.Close())

	check(server.Shutdown(context.Background())) // First the server, then its loops.
	check(g.Close())
	// Output: you asked for /tea
}

// Blocking code talks to a Handler on the same loops.
func ExampleConn_CloseWrite() {
	g, err := reactor.NewGroup(reactor.Config{})
	check(err)
	echo, err := g.Listen("tcp", "127.0.0.1:0", reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		_, _ = c.Write(in)
		return len(in)
	}), reactor.ListenConfig{})
	check(err)

	c, err := (&netconn.Dialer{Group: g}).DialContext(context.Background(), "tcp", echo.Addr().String())
	check(err)
	check(c.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(c, "over and out")
	check(err)
	check(c.(*netconn.Conn).CloseWrite())
	answer, err := io.ReadAll(c)
	check(err)
	fmt.Printf("%s\n", answer)

	check(c.Close())
	check(g.Close())
	// Output: over and out
}
