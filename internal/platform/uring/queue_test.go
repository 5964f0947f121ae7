//go:build linux && (amd64 || arm64)

package uring

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyABriefEnterBypassesTheScheduler(t *testing.T) {
	assert.True(t, bypassesScheduler(128, 64, 0, 128<<10), "a busy turn")
	assert.True(t, bypassesScheduler(0, 0, time.Second, 0), "nothing to wait for")
	assert.False(t, bypassesScheduler(0, 1, time.Second, 0), "a wait")
	assert.False(t, bypassesScheduler(0, 1, -1, 0), "an endless wait")
	assert.False(t, bypassesScheduler(1024, 64, 0, 1024), "many requests")
	assert.False(t, bypassesScheduler(200, 64, 0, 100<<20), "large sends")
}
