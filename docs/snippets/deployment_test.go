package snippets_test

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/reactor"
)

func TestLogTheBackend(t *testing.T) {
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		logged := captureLog(t)
		backend, whyNot := group.Backend()
		slog.Info("serving", "backend", backend, "why_not_io_uring", whyNot)
		assert.Contains(t, logged.String(), "backend="+backend.String())
	})
}
