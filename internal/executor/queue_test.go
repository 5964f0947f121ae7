package executor

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringloop/ringloop/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

type numbered int

func (numbered) Run()            {}
func (numbered) Fail(error) bool { return true }

// T2, T9
func TestQueueAgreesWithASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			q      queue
			model  []Task
			held   int
			next   numbered
			closed bool
		)
		limit := rapid.SampledFrom([]int{1, 2, 5, Unbounded}).Draw(t, "limit")
		q.init(limit)
		push := func(t *rapid.T, task Task) bool {
			var want error
			if closed {
				want = ErrShutdown
			} else if len(model)+held == limit {
				want = ErrQueueFull
			}
			require.Equal(t, want, q.push(task))
			return want == nil
		}
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for range rapid.IntRange(1, 4).Draw(t, "tasks") {
					if next++; push(t, next) {
						model = append(model, next)
					}
				}
			},
			"hold": func(t *rapid.T) {
				if push(t, nil) {
					held++
				}
			},
			"release": func(*rapid.T) {
				for ; held > 0; held-- {
					q.release()
				}
			},
			"pop": func(t *rapid.T) {
				var want Task
				if len(model) > 0 {
					want, model = model[0], model[1:]
				}
				require.Equal(t, want, q.pop())
			},
			"close": func(t *rapid.T) {
				if next < 20 {
					t.Skip("too soon")
				}
				q.close()
				closed = true
			},
			"": func(t *rapid.T) {
				require.Equal(t, len(model), q.len())
				require.Equal(t, len(model)+held, q.taken())
			},
		})
	})
}

func TestQueueGivesMemoryBackAfterABurst(t *testing.T) {
	var q queue
	q.init(Unbounded)
	for _, burst := range []int{2 * keepTasks, 1} {
		for range burst {
			_ = q.push(numbered(0))
		}
		for range burst {
			q.pop()
		}
	}
	require.EqualValues(t, 2*keepTasks+1, q.popped.Load())
	require.Less(t, cap(q.batch)+cap(q.incoming), keepTasks)
}
