package reactor_test

import (
	"context"
	"crypto/sha256"
	"expvar"
	"fmt"
	"log"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

func ExampleGroup() {
	group, err := reactor.NewGroup(reactor.Config{Loops: 2})
	if err != nil {
		log.Fatal(err)
	}
	var ran atomic.Int32
	for range 10 {
		if err := group.Execute(func() { ran.Add(1) }); err != nil {
			log.Fatal(err)
		}
	}

	// Every task that was accepted runs before the group terminates.
	_, err = group.Shutdown(0, reactor.DefaultShutdownTimeout).Wait(context.Background())
	fmt.Println(ran.Load(), group.State(), err)
	// Output: 10 terminated <nil>
}

// A tail task finishes the batch that the ordinary tasks of a turn have built up.
func ExampleLoop() {
	group, err := reactor.NewGroup(reactor.Config{Loops: 1})
	if err != nil {
		log.Fatal(err)
	}
	loop := group.Next()

	var batch []string
	commit := func() {
		fmt.Println("commit", batch)
		batch = nil
	}
	add := func(row string) {
		if batch = append(batch, row); len(batch) == 1 {
			if _, err := loop.ExecuteTail(commit); err != nil {
				commit()
			}
		}
	}
	if err := loop.Execute(func() { add("a"); add("b"); add("c") }); err != nil {
		log.Fatal(err)
	}
	if err := group.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: commit [a b c]
}

func ExampleExecutorGroup() {
	workers, err := reactor.NewExecutorGroup(reactor.ExecutorConfig{Workers: 4})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = workers.Close() }()

	digest := tasks.Submit(workers, func() ([32]byte, error) {
		return sha256.Sum256(make([]byte, 1<<20)), nil // Too slow for an I/O loop.
	})
	sum, err := digest.Wait(context.Background())
	fmt.Printf("%x %v\n", sum[:4], err)
	// Output: 30e14955 <nil>
}

func ExampleGroup_Rebuild() {
	group, err := reactor.NewGroup(reactor.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = group.Close() }()

	_, err = group.Rebuild(reactor.Auto).Wait(context.Background()) // Or on Linux, reactor.Epoll.
	fmt.Println(err)
	// Output: <nil>
}

func ExampleGroup_Stats() {
	group, err := reactor.NewGroup(reactor.Config{Loops: 2})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = group.Close() }()

	stats := expvar.Func(func() any { return group.Stats() }) // For expvar.Publish.
	fmt.Println(strings.Contains(stats.String(), `"Connections":0`))
	// Output: true
}

// This loop never sleeps, which trades a whole CPU for the cost of waking up.
func ExampleSelectStrategy() {
	group, err := reactor.NewGroup(reactor.Config{
		Loops:          1,
		SelectStrategy: func(func() reactor.Selection, bool) reactor.Selection { return reactor.SelectBusyWait },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = group.Close() }()

	<-group.Schedule(time.Millisecond, func() {}).Done()
	fmt.Println(group.Stats().Wakeups)
	// Output: 0
}
