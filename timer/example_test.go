package timer_test

import (
	"fmt"
	"log"
	"time"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/timer"
)

func ExampleTimer() {
	group, err := reactor.NewGroup(reactor.Config{Loops: 1})
	if err != nil {
		log.Fatal(err)
	}
	loop := group.Next()

	// A Timer belongs to its loop, so make it there.
	err = loop.Execute(func() {
		var retry *timer.Timer
		pause := 250 * time.Microsecond
		retry = loop.AfterFunc(pause, func() {
			fmt.Println("retry after", pause)
			if pause *= 2; pause <= time.Millisecond {
				retry.Reset(pause)
			} else {
				group.Shutdown(0, time.Second)
			}
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	<-group.Terminated().Done()
	// Output:
	// retry after 250µs
	// retry after 500µs
	// retry after 1ms
}
