package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runningTasks returns a server that serves requests like any other of its kind.
func runningTasks(perSecond float64) Server {
	s := around("epoll", 100, 6)
	for i := range s.Rounds {
		s.Rounds[i].TasksPerSecond = perSecond + float64(i)
	}
	return s
}

func TestServerThatIsSlowerOnlyInItsTasksIsCaught(t *testing.T) {
	for _, c := range []struct {
		b       float64
		verdict Verdict
		outcome Outcome
		summary string
	}{
		{8000, AWins, Regressed, "In tasks a second A (epoll) wins: A/B = 1.250"},
		{10000, NoDifference, Passed, "In tasks a second neither is clearly ahead"},
		{20000, BWins, Passed, "In tasks a second B (epoll) wins: A/B = 0.500"},
	} {
		a, b := runningTasks(10000), runningTasks(c.b)
		together := echoOn(1, a, b)
		together.Judge()
		for _, r := range []Result{together, Compare(savedRun(echoOn(1, a)), savedRun(echoOn(1, b))).Pairs[0]} {
			r.ApplyGate(0.05)
			assert.Equal(t, NoDifference, r.Verdict, "the verdict is on requests")
			require.NotNil(t, r.TaskRate)
			assert.Equal(t, c.verdict, r.TaskRate.Verdict)
			assert.Contains(t, r.Summary, c.summary)
			assert.Equal(t, c.outcome, r.Gate.Outcome)
			assert.Contains(t, r.Gate.Summary, "B's tasks a second differ by")
		}
	}
}

func TestWorkloadWithoutTasksSaysNothingOfThem(t *testing.T) {
	r := echoOn(1, around("x", 100, 6), around("y", 100, 6))
	r.Judge()
	r.ApplyGate(0.05)
	assert.Nil(t, r.TaskRate)
	assert.NotContains(t, r.Summary+r.Gate.Summary, "tasks")
}
