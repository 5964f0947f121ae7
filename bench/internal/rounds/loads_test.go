//go:build linux

package rounds

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/report"
)

func TestLossInAnyRoundIsReported(t *testing.T) {
	whole := report.Sample{Requests: 100}
	r := report.Result{Servers: []report.Server{report.NewServer("tight", []report.Sample{whole, whole})}}
	WarnOfLoss(&r)
	assert.Empty(t, r.Warnings)

	r.Servers = append(r.Servers, report.NewServer("leaky", []report.Sample{whole, whole, {Requests: 97, Lost: 3}}))
	WarnOfLoss(&r)
	require.Len(t, r.Warnings, 1)
	assert.Contains(t, r.Warnings[0], "lost: 3 of 300 (1%) for leaky.")
}
