package executor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/deadline"
	"github.com/ringloop/ringloop/internal/testkit"
)

func borrowable(c *Core) (ran bool) {
	c.Borrow(func() func() {
		ran = true
		return nil
	})
	return ran
}

// L1, T2
func TestOnlyALoopThatIsAwayWithNoTaskIsBorrowed(t *testing.T) {
	_, c := newRig()
	assert.False(t, borrowable(c), "the loop is running")
	c.SetAway(true)
	assert.True(t, borrowable(c))
	c.Borrow(func() func() {
		assert.False(t, borrowable(c), "it has a borrower")
		return nil
	})
	assert.True(t, borrowable(c), "that one has finished")
	c.Post(func() {})
	assert.False(t, borrowable(c), "a post comes first")
}

func TestLoopWaitsForItsBorrower(t *testing.T) {
	_, c := newRig()
	c.SetAway(true)
	finished, seen := false, make(chan bool)
	c.Borrow(func() func() {
		go func() {
			c.SetAway(false)
			seen <- finished
		}()
		testkit.Eventually(t, "the loop is back", c.present)
		finished = true
		return nil
	})
	assert.True(t, testkit.Receive(t, seen))
}

func TestUnfinishedJobWakesTheLoopAndComesFirst(t *testing.T) {
	r, c := newRig()
	wakes, runs := 0, 0
	r.onWake = func() { wakes++ }
	require.True(t, c.BeginSleep(deadline.Never))
	c.SetAway(true)
	require.True(t, borrowable(c))
	assert.Zero(t, wakes, "a finished job lets it sleep")

	c.Borrow(func() func() { return func() { runs++ } })
	assert.Equal(t, 1, wakes)
	assert.False(t, borrowable(c), "the next job would overtake it")
	c.SetAway(false)
	assert.Equal(t, 1, runs)
	assert.True(t, c.HasWork(), "a turn is owed")

	c.SetAway(true)
	assert.True(t, borrowable(c))
	c.SetAway(false)
	assert.Equal(t, 1, runs)
}
