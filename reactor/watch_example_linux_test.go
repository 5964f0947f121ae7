package reactor_test

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/ringloop/ringloop/reactor"
)

func ExampleLoop_Watch() {
	g, err := reactor.NewGroup(reactor.Config{Loops: 1})
	if err != nil {
		log.Fatal(err)
	}
	r, w, err := os.Pipe()
	if err != nil {
		log.Fatal(err)
	}
	loop, done := g.Next(), make(chan error, 1)

	// Starting on the loop lets the callback use the Watch.
	err = loop.Execute(func() {
		var watch *reactor.Watch
		var err error
		buf := make([]byte, 64)
		watch, err = loop.Watch(r, reactor.Readable, func(reactor.Events) {
			if n, err := r.Read(buf); err == nil {
				fmt.Printf("%s\n", buf[:n])
			} else {
				watch.Stop()
				done <- err
			}
		})
		if err != nil {
			done <- err
		}
	})
	_, writeErr := w.WriteString("through a pipe")
	if err := errors.Join(err, writeErr, w.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(<-done, errors.Join(r.Close(), g.Close()))
	// Output:
	// through a pipe
	// EOF <nil>
}
