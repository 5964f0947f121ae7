//go:build linux

package cpus

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestServerAndLoadShareNoCoreWhenThereAreEnough(t *testing.T) {
	twoThreadsPerCore := func(cpu int) string { return strconv.Itoa(cpu / 2) }
	for _, c := range []struct {
		allowed      Set
		n            int
		server, load Set
	}{
		{Set{0, 1, 2, 3, 4, 5, 6, 7}, 1, Set{0}, Set{2, 4}},
		{Set{0, 1, 2, 3, 4, 5, 6, 7}, 3, Set{0, 2, 4}, Set{6}},
		{Set{4, 5}, 1, Set{4}, Set{5}},
		{Set{0, 1}, 2, nil, nil},
	} {
		server, load := split(c.allowed, c.n, twoThreadsPerCore)
		assert.Equal(t, c.server, server, "%d of %v", c.n, c.allowed)
		assert.Equal(t, c.load, load, "%d of %v", c.n, c.allowed)
	}
}
