package tasks_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

func oneLoop() *reactor.Loop {
	group, err := reactor.NewGroup(reactor.Config{Loops: 1})
	if err != nil {
		log.Fatal(err)
	}
	return group.Next()
}

func ExampleSubmit() {
	loop := oneLoop()
	defer func() { _ = loop.Close() }()

	visits := map[string]int{} // Only the loop touches it, so it needs no lock.
	future := tasks.Submit(loop, func() (int, error) {
		visits["/"]++
		return visits["/"], nil
	})
	fmt.Println(future.Wait(context.Background()))
	// Output: 1 <nil>
}

func ExampleFuture() {
	loop := oneLoop()
	defer func() { _ = loop.Close() }()

	reminder := loop.Schedule(time.Hour, func() { fmt.Println("too late") })
	reminder.Cancel()

	<-reminder.Done()
	_, err := reminder.Result()
	fmt.Println(errors.Is(err, tasks.ErrCancelled))
	// Output: true
}

func ExamplePromise() {
	loop := oneLoop()
	defer func() { _ = loop.Close() }() // Runs the listeners that are still queued.

	upload := tasks.NewPromise[string](loop)
	upload.Future().OnProgress(func(sent, total int64) { fmt.Println(sent, "of", total) })
	upload.Future().OnComplete(func(name string, err error) { fmt.Println(name, err) })

	for _, sent := range []int64{512, 1024} {
		if err := upload.Progress(sent, 1024); err != nil {
			fmt.Println(err)
		}
	}
	upload.Succeed("photo.jpg")
	// Output:
	// 512 of 1024
	// 1024 of 1024
	// photo.jpg <nil>
}

func ExampleScheduleAtFixedRate() {
	loop := oneLoop()
	defer func() { _ = loop.Close() }()

	missed := 0
	heartbeat := tasks.ScheduleAtFixedRate(loop, 0, time.Millisecond, func() error {
		if missed++; missed == 3 {
			return errors.New("three heartbeats missed")
		}
		return nil
	})
	_, err := heartbeat.Wait(context.Background())
	fmt.Println(err)
	// Output: three heartbeats missed
}

func ExampleCombiner() {
	loop := oneLoop()
	defer func() { _ = loop.Close() }()

	both := tasks.NewPromise[struct{}](loop)
	err := loop.Execute(func() {
		name := tasks.Submit(loop, func() (string, error) { return "gopher", nil })
		age := tasks.Submit(loop, func() (int, error) { return 0, errors.New("age unknown") })
		c := tasks.NewCombiner(loop)
		both.Fail(errors.Join(c.Add(name, age), c.Finish(both))) // A nil error changes nothing.
	})
	if err == nil {
		_, err = both.Future().Wait(context.Background())
	}
	fmt.Println(err)
	// Output: age unknown
}

func ExamplePolicy() {
	workers, err := reactor.NewExecutorGroup(reactor.ExecutorConfig{
		Workers:    1,
		QueueLimit: 2,
		WhenFull:   tasks.WaitForRoom(), // Slows the producer down instead of refusing it.
	})
	if err != nil {
		log.Fatal(err)
	}
	sum := 0
	for n := range 100 {
		if err := workers.Execute(func() { sum += n }); err != nil {
			log.Fatal(err)
		}
	}
	if err := workers.Close(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(sum)
	// Output: 4950
}
