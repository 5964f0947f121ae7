// Package tasks runs functions on loops and carries their results back.
//
// [Submit] and [Schedule] give a task to an [Executor] and return its [Future]. A
// [Promise] makes a Future for any other event, and a [Combiner] joins several.
// A goroutine waits for a Future with [Future.Wait] or [Future.Done]; a loop, which
// must not block, listens with [Future.OnComplete].
//
// Everything here is safe from any goroutine, except a Combiner. The numbered rules
// are in docs/loop.md.
package tasks
