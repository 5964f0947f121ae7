//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/render"
	"github.com/ringloop/ringloop/bench/internal/report"
)

const glance = " -rounds 6 -duration 1ms -conns 3"

func TestTourMeasuresEveryWorkloadOnBothBackEnds(t *testing.T) {
	t.Parallel()
	needIOURing(t)
	needDisk(t)
	in := run(t, 0, "-tour -json -size 8KiB -pipeline 2 -loops 2"+glance+smallFile)
	saved := filepath.Join(in.Dir, "tour.json")
	require.NoError(t, os.WriteFile(saved, in.stdout.Bytes(), 0o600))
	r := in.report()
	var table strings.Builder
	require.NoError(t, render.Tour(&table, r))
	assert.Equal(t, fmt.Sprint(r.Machine, "\n", table.String()), run(t, 0, "report "+saved).stdout.String())
	assert.Equal(t, 1, strings.Count(table.String(), "  95% interval  "), table.String())
	require.NotNil(t, r.Tour)
	assert.Empty(t, r.Tour.Skipped)
	var kinds []report.Kind
	for _, result := range r.Results {
		w := result.Workload
		kinds = append(kinds, w.Kind)
		assert.Equal(t, []int{8 << 10, 2, 2}, []int{w.Size, w.Pipeline, w.Loops})
		require.Len(t, result.Servers, 2)
		for _, s := range result.Servers {
			m := s.Median
			assert.Positive(t, min(m.Requests, m.P50, m.SelectorCallsPerRequest), "%s on %s: %+v", w, s.Name, m)
		}
	}
	assert.Equal(t, allKinds, kinds)
}

func TestTourGoesOnPastWhatCannotRun(t *testing.T) {
	t.Parallel()
	out := run(t, 0, withoutRing+"-tour -dir absent -size 64KiB"+glance).stdout.String()
	assert.Equal(t, 1, strings.Count(out, "CPU/req"), out)
	assert.Regexp(t, `\n +broadcast, 3 conns x 64 KiB .* epoll\n`, out)
	assert.Regexp(t, `(?s)\n +file, [^\n]* not run\n.*Not run \(file\).*absent`, out)
	assert.Regexp(t, `(?s)\n +udp, [^\n]* not run\n.*Not run \(udp\).*65507`, out)
}

func TestOwnServerServesEachWorkloadThatNeedsMoreThanAnAddress(t *testing.T) {
	t.Parallel()
	for kind, flags := range map[string]string{"http": "-size 1000", "relay": "-upstream {upstream}", "udp": ""} {
		server := ` -server '"$ringbench" serve -loops 1 -addr {addr} -workload ` + kind + " " + flags + "'"
		result := run(t, 0, "-json -workload "+kind+server+glance+onEpoll).report().Results[0]
		assert.GreaterOrEqual(t, result.Servers[0].Median.Requests, 1.0)
		assert.Equal(t, kind == "http", result.Workload.Size == 0, "only an HTTP server chooses the size")
	}
}

func TestOwnServerOfAnotherWorkloadIsToldWhatItMustDo(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, "handshake: GET /x .*does not echo binary WebSocket messages",
		run(t, 1, `-workload ws -path /x -server '"$ringbench" serve -workload http -addr {addr}'`+glance+onEpoll).stderr.String())
}

func TestLoadDrivesEachWorkloadOfServeAtAFixedRate(t *testing.T) {
	t.Parallel()
	for kind, flags := range map[string]string{"http": "-path /any", "ws": "-size 70000", "tls": "-tls-insecure", "udp": "", "broadcast": ""} {
		t.Run(kind, func(t *testing.T) {
			eachBackend(t, "-workload "+kind, func(t *testing.T, addr string) { offerTwenty(t, kind, addr, flags) })
		})
	}
	t.Run("relay", func(t *testing.T) {
		t.Parallel()
		for _, backend := range []string{epoll, portable} {
			upstream := " -upstream " + reservedAddr(t)
			server, _, addr := serve(t, "-workload relay -backend "+backend+upstream)
			offerTwenty(t, "relay", addr, upstream)
			require.NoError(t, server.Process.Kill())
			server.ends(-1)
		}
	})
}

func offerTwenty(t *testing.T, kind, addr, flags string) {
	r := run(t, 0, "load -json -conns 4 -pipeline 5 -rate 1000 -duration 20ms -workload "+kind+" -addr "+addr+" "+flags).report()
	m := r.Results[0].Servers[0].Median
	assert.Equal(t, 20.0, m.Requests+m.Lost)
}

func TestFlagsThatAWorkloadCannotHonourAreRefused(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"-tour -workload echo":                       "-tour cannot be combined with -workload",
		"-tour -size 1GiB":                           "no workload of the tour can run",
		"-workload udp -size 7":                      "must be from 8",
		"-workload ws -size 1 -pipeline 99999":       "at most 65536",
		"-workload http -size 1k -server-b x":        "your own HTTP server",
		"-workload http -path 'a b'":                 "-path must begin with /",
		`-workload http -path "$(printf '/\r\nA:')"`: "escaped as in a URL",
		"-path /":                                        "-path needs -workload http or ws",
		"-workload relay -server x":                      "needs {upstream}",
		"-server 'x {upstream}'":                         "needs -workload relay",
		"load -workload broadcast -threads 2":            "one thread",
		"load -workload http -size 1":                    "your own HTTP server",
		"load -tls-insecure":                             "needs -workload tls",
		"serve -size 1":                                  "-size needs -workload http",
		"serve -workload file":                           "want one of",
		"serve -workload ws -udp":                        "cannot be combined",
		"serve -workload relay -upstream 127.0.0.1:7000": "connect to itself",
	} {
		if strings.HasPrefix(line, "-") {
			line += onEpoll
		}
		assert.Contains(t, run(t, 2, line).stderr.String(), want)
	}
}
