//go:build linux

package broadcast

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"runtime"
	"sync"

	"github.com/ringloop/ringloop/reactor"
)

// server greets each subscriber with one byte, once it has subscribed.
type server struct {
	subscribeAt, echoAt net.Addr
	publish             func(message []byte)
}

var greeting = []byte{0}

// serve prints its addresses, and then publishes as many messages as each line of input
// says. It answers with its count of allocations so far if that is 0.
func serve(name string) {
	var s server
	switch name {
	case "net":
		s = serveWithChannels(writeEach)
	case "net-batching":
		s = serveWithChannels(writeTogether)
	case "io_uring":
		s = serveWithTopic(reactor.IOURing)
	case "epoll":
		s = serveWithTopic(reactor.Epoll)
	}
	fmt.Println(s.subscribeAt, s.echoAt)
	message := make([]byte, messageSize)
	for count := range numbersOnStdin {
		for range count {
			s.publish(message)
		}
		if count == 0 {
			var m runtime.MemStats
			runtime.ReadMemStats(&m)
			fmt.Println(m.Mallocs)
		}
	}
}

type subscribing struct {
	reactor.BaseHandler
	topic *reactor.Topic
}

func (s subscribing) OnOpen(c *reactor.Conn) {
	if s.topic.Subscribe(c) == nil {
		c.Write(greeting)
	}
}

func serveWithTopic(b reactor.Backend) server {
	g := must(reactor.NewGroup(reactor.Config{Backend: b, Loops: 1}))
	topic := must(g.NewTopic(reactor.TopicConfig{}))
	echo := reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		c.Write(in)
		return len(in)
	})
	return server{
		must(g.Listen("tcp", loopback, subscribing{topic: topic}, reactor.ListenConfig{})).Addr(),
		must(g.Listen("tcp", loopback, echo, reactor.ListenConfig{})).Addr(),
		func(message []byte) { must(topic.Publish(message)) },
	}
}

// serveWithChannels shares one copy of a message, sets no deadlines and never reads from
// a subscriber, all of which is to its advantage.
func serveWithChannels(write func(net.Conn, <-chan []byte)) server {
	var mu sync.Mutex
	var channels []chan []byte
	subscribe := func(c net.Conn) {
		messages := make(chan []byte, 64)
		mu.Lock()
		channels = append(channels, messages)
		mu.Unlock()
		must(c.Write(greeting))
		write(c, messages)
	}
	publish := func(message []byte) {
		message = bytes.Clone(message)
		mu.Lock()
		defer mu.Unlock()
		for _, messages := range channels {
			select {
			case messages <- message:
			default:
				log.Fatal("a subscriber is slow")
			}
		}
	}
	echo := func(c net.Conn) { _, _ = io.Copy(struct{ io.Writer }{c}, struct{ io.Reader }{c}) } // The wrappers rule out splice.
	return server{acceptWith(subscribe), acceptWith(echo), publish}
}

func acceptWith(handle func(net.Conn)) net.Addr {
	ln := must(net.Listen("tcp", loopback))
	go func() {
		for {
			go handle(must(ln.Accept()))
		}
	}()
	return ln.Addr()
}

func writeEach(c net.Conn, messages <-chan []byte) {
	for message := range messages {
		must(c.Write(message))
	}
}

// writeTogether flushes only when the channel is empty, as a tuned server does.
func writeTogether(c net.Conn, messages <-chan []byte) {
	w := bufio.NewWriter(c)
	for message := range messages {
		must(w.Write(message))
		if len(messages) == 0 {
			must(0, w.Flush())
		}
	}
}
