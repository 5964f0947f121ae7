package buffer

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func piece(t *rapid.T) []byte {
	p := make([]byte, rapid.OneOf(rapid.IntRange(1, 600), rapid.IntRange(1, 150_000)).Draw(t, "size"))
	seed := rapid.Byte().Draw(t, "seed")
	for i := range p {
		p[i] = seed + byte(i) + byte(i>>8)
	}
	return p
}

func TestQueueMatchesASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			pool  Pool
			q     Queue
			model []byte
		)
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				p := piece(t)
				q.Append(&pool, p)
				model = append(model, p...)
				clear(p)
			},
			"borrow": func(t *rapid.T) {
				p := piece(t)
				q.Borrow(&pool, p, nil)
				model = append(model, p...)
			},
			"take": func(t *rapid.T) {
				limit := rapid.IntRange(0, len(model)).Draw(t, "limit")
				front := bytes.Join(q.Front(make([][]byte, 0, 4), limit), nil)
				require.Equal(t, limit > 0, len(front) > 0)
				require.True(t, len(front) <= limit && bytes.HasPrefix(model, front))
				q.Discard(&pool, len(front))
				model = model[len(front):]
			},
			"": func(t *rapid.T) {
				require.Equal(t, len(model), q.Len())
				own, _, _ := q.Footprint()
				require.Equal(t, own, pool.Held())
			},
		})
		q.Release(&pool, rapid.Bool().Draw(t, "reuse"))
		require.Zero(t, pool.Held())
		require.Zero(t, pool.Lent())
	})
}

func TestRunMatchesASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			pool  Pool
			r     Run
			model []byte
		)
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				p := piece(t)
				r.Append(&pool, p)
				model = append(model, p...)
			},
			"discard": func(t *rapid.T) {
				n := rapid.IntRange(0, len(model)).Draw(t, "n")
				r.Discard(&pool, n)
				model = model[n:]
			},
			"": func(t *rapid.T) {
				require.True(t, bytes.Equal(model, r.Bytes()))
				require.Equal(t, r.Footprint(), pool.Held())
			},
		})
		r.Release(&pool)
		require.Zero(t, pool.Lent())
	})
}

// C3: however the bytes arrive, each is moved a bounded number of times.
func TestRunMovesEachByteAFewTimesAtMost(t *testing.T) {
	for name, consume := range map[string]int{"gathering": 0, "sliding": 100, "creeping": 1, "draining": 103} {
		var (
			pool  Pool
			r     Run
			moved int
		)
		r.Append(&pool, make([]byte, 65_500))
		for range 20_000 {
			before, held := r.c, r.Len()
			if r.Append(&pool, make([]byte, 100)); r.c != before {
				moved += held
			}
			before = r.c
			if r.Discard(&pool, consume); r.c != before {
				moved += r.Len()
			}
		}
		require.Less(t, moved, 5*20_000*100, name)
	}
}
