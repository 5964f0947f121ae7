package reactor

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestThrottleSaysHowManyItLeftOut(t *testing.T) {
	var th throttle
	assert.Equal(t, io.EOF, th.filter(io.EOF, 0))
	assert.NoError(t, th.filter(io.EOF, 1))
	assert.NoError(t, th.filter(io.EOF, throttlePeriod-1))
	assert.EqualError(t, th.filter(io.EOF, throttlePeriod), "EOF (and 2 more since the last such line)")
	assert.Equal(t, io.EOF, th.filter(io.EOF, 2*throttlePeriod))
}
