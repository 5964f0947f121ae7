//go:build linux

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sweepUntil is a sweep in which the second workload's server runs that command first.
func sweepUntil(command string) string {
	return ` -loops 1,2 -server 'if [ {loops} = 2 ]; then ` + command + `; fi; exec "$ringbench" serve -addr {addr}'` + brief
}

func TestSweepThatEndsEarlyKeepsWhatHadFinished(t *testing.T) {
	for _, end := range []struct {
		command, why string
		code         int
	}{
		{"kill -INT $PPID", "interrupted", 130},
		{"exit 7", "exit status 7", 1},
	} {
		for output, check := range map[string]func(*testing.T, *invocation){
			"": func(t *testing.T, in *invocation) {
				assert.Contains(t, in.stdout.String(), "\necho, 4 conns x 64 B\n")
			},
			"-benchstat": func(t *testing.T, in *invocation) {
				assert.Contains(t, in.stdout.String(), "/loops=1/")
			},
			"-json -max-regression 5%": func(t *testing.T, in *invocation) {
				r := in.report()
				require.Len(t, r.Results, 1)
				assert.Contains(t, r.Unfinished, end.why)
			},
		} {
			t.Run(end.why+output, func(t *testing.T) {
				t.Parallel()
				in := run(t, end.code, withoutRing+output+sweepUntil(end.command))
				assert.Contains(t, in.stderr.String(), end.why)
				assert.NotRegexp(t, "2 loops|loops=2", in.stdout.String())
				check(t, in)
			})
		}
	}
}
