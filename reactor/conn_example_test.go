package reactor_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"time"

	"github.com/ringloop/ringloop/reactor"
)

// talk sends request to addr, ends its stream, and prints all that comes back.
func talk(addr net.Addr, request string) {
	conn, err := net.Dial("tcp", addr.String())
	if err != nil {
		log.Fatal(err)
	}
	_, err = io.WriteString(conn, request)
	err = errors.Join(err, conn.(*net.TCPConn).CloseWrite())
	reply, readErr := io.ReadAll(conn)
	if err := errors.Join(err, readErr, conn.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(reply))
}

// serveLocally serves h on a free port, until stop is called.
func serveLocally(h reactor.Handler) (g *reactor.Group, addr net.Addr, stop func()) {
	g, err := reactor.NewGroup(reactor.Config{})
	if err != nil {
		log.Fatal(err)
	}
	ln, err := g.Listen("tcp", "127.0.0.1:0", h, reactor.ListenConfig{})
	if err != nil {
		log.Fatal(err)
	}
	return g, ln.Addr(), func() { _ = g.Close() }
}

func ExampleListenAndServe() {
	// A real server would use signal.NotifyContext, and a port of its choice.
	ctx, stop := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer stop()
	err := reactor.ListenAndServe(ctx, "127.0.0.1:0", reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		_, _ = c.Write(in) // A write that fails has ended the connection.
		return len(in)
	}))
	fmt.Println("stopped:", err)
	// Output: stopped: <nil>
}

func ExampleGroup_Listen() {
	g, err := reactor.NewGroup(reactor.Config{})
	if err != nil {
		log.Fatal(err)
	}
	shout := reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		_, _ = c.Write(bytes.ToUpper(in))
		return len(in)
	})
	ln, err := g.Listen("tcp", "127.0.0.1:0", shout, reactor.ListenConfig{
		MaxConns:   10_000,
		ConnConfig: reactor.ConnConfig{Timeouts: reactor.Timeouts{Idle: time.Minute}},
	})
	if err != nil {
		log.Fatal(err)
	}
	talk(ln.Addr(), "hello\n")
	fmt.Println(g.Close())
	// Output:
	// HELLO
	// <nil>
}

// numberer numbers the lines of a connection.
type numberer struct {
	reactor.BaseHandler
	lines int
}

// OnOpen runs on the handler that all connections share, and gives each its own.
func (*numberer) OnOpen(c *reactor.Conn) { c.SetHandler(new(numberer)) }

func (n *numberer) OnData(c *reactor.Conn, in []byte) int {
	line, _, whole := bytes.Cut(in, []byte("\n"))
	if !whole {
		return 0 // These bytes come again, with more behind them.
	}
	n.lines++
	_, _ = fmt.Fprintf(c, "%d: %s\n", n.lines, line)
	return len(line) + 1
}

func (n *numberer) OnEOF(c *reactor.Conn, rest []byte) {
	_, _ = fmt.Fprintf(c, "%d lines, and %q left over\n", n.lines, rest)
	_ = c.Close()
}

func ExampleHandler() {
	_, addr, stop := serveLocally(new(numberer))
	defer stop()
	talk(addr, "one\ntwo\nthr")
	// Output:
	// 1: one
	// 2: two
	// 2 lines, and "thr" left over
}

func ExampleLoop_Dial() {
	g, addr, stop := serveLocally(new(numberer))
	defer stop()

	ctx, replies := context.Background(), make(chan string, 1)
	oneLine := reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		if line, _, whole := bytes.Cut(in, []byte("\n")); whole {
			replies <- string(line) // A copy, since in is only lent.
			_ = c.Close()
		}
		return 0
	})
	server, err := g.Next().Dial(ctx, "tcp", addr.String(), oneLine, reactor.ConnConfig{}).Wait(ctx)
	if err == nil {
		err = server.Send(ctx, []byte("hello\n"))
	}
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(<-replies)
	// Output: 1: hello
}

// countdown is fed by a goroutine, which Send holds back if the client is slow.
type countdown struct{ reactor.BaseHandler }

func (countdown) OnOpen(c *reactor.Conn) {
	ctx, client := c.Context(), c.Handle() // The goroutine must not use c itself.
	go func() {
		for i := 3; i > 0; i-- {
			if client.Send(ctx, fmt.Appendln(nil, i)) != nil {
				return
			}
		}
		_ = client.Close()
	}()
}

// OnEOF leaves closing to the goroutine.
func (countdown) OnEOF(*reactor.Conn, []byte) {}

func ExampleHandle() {
	_, addr, stop := serveLocally(countdown{})
	defer stop()
	talk(addr, "")
	// Output:
	// 3
	// 2
	// 1
}

func ExampleOffload() {
	_, addr, stop := serveLocally(reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		line, _, whole := bytes.Cut(in, []byte("\n"))
		if !whole {
			return 0
		}
		request := string(line) // The work must not keep in.
		reactor.Offload(c, nil, func(context.Context) (time.Duration, error) {
			d, err := time.ParseDuration(request)
			time.Sleep(d) // Off the loop, it may block.
			return d, err
		}, func(d time.Duration, err error) {
			_, _ = fmt.Fprintln(c, "slept", d, err) // On the loop again, in the order asked.
		})
		return len(line) + 1
	}))
	defer stop()
	talk(addr, "20ms\n1ms\n")
	// Output:
	// slept 20ms <nil>
	// slept 1ms <nil>
}
