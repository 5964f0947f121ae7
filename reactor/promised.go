package reactor

import (
	"cmp"

	"github.com/ringloop/ringloop/tasks"
)

// promisedEvents also completes the Future of a Dial or an Adopt. It lasts until OnOpen, so
// that an open connection keeps nothing of either alive.
type promisedEvents struct {
	events
	promise *tasks.Promise[Handle]
	fail    func(error)
}

func (e promisedEvents) Opened() {
	defer e.settle()
	e.events.Opened()
}

func (e promisedEvents) settle() {
	if e.c.reachedHandler() {
		e.c.stream.SetEvents(e.events)
		e.promise.Succeed(e.c.Handle())
	}
}

// Ended comes only if a Layer has kept the connection from the handler.
func (e promisedEvents) Ended(err error) {
	defer e.fail(cmp.Or(err, errTurnedAway))
	e.events.Ended(err)
}

func (e promisedEvents) Failed(err error) {
	e.events.Failed(err)
	e.fail(err)
}
