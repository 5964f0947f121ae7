package codec_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
)

var big, little = binary.BigEndian, binary.LittleEndian

func TestFramesLookRightOnTheWire(t *testing.T) {
	long := strings.Repeat("x", 0x8001)
	for name, tc := range map[string]struct {
		format      codec.Format
		frame, wire string
	}{
		"1 byte":         {codec.FixedLength(1, big, 255), long[:255], "\xff" + long[:255]},
		"2 are unsigned": {codec.FixedLength(2, big, 1<<16), long, "\x80\x01" + long},
		"3 little":       {codec.FixedLength(3, little, 1<<16), long, "\x01\x80\x00" + long},
		"4 big":          {codec.FixedLength(4, big, 2), "hi", "\x00\x00\x00\x02hi"},
		"4 little":       {codec.FixedLength(4, little, 2), "hi", "\x02\x00\x00\x00hi"},
		"8 big":          {codec.FixedLength(8, big, math.MaxInt), "hi", "\x00\x00\x00\x00\x00\x00\x00\x02hi"},
		"empty":          {codec.FixedLength(2, big, 1), "", "\x00\x00"},
		"varint":         {codec.VarintLength(300), long[:300], "\xac\x02" + long[:300]},
		"LF":             {codec.Lines(3), "a\rb", "a\rb\n"},
		"CRLF":           {codec.CRLFLines(3), "ab\r", "ab\r\r\n"},
		"no maximum":     {codec.Lines(math.MaxInt), "", "\n"},
		"delimiter":      {codec.Delimited("\r\n.\r\n", 4), "a\r\nb", "a\r\nb\r\n.\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			wire, err := tc.format.Append([]byte("kept"), []byte(tc.frame))
			require.NoError(t, err)
			assert.Equal(t, "kept"+tc.wire, string(wire))

			in := []byte(tc.wire + "next")
			frame, used, err := codec.NewDecoder(tc.format).Decode(in)
			require.NoError(t, err)
			assert.Equal(t, tc.frame, string(frame))
			assert.Len(t, tc.wire, used)
			assert.Equal(t, len(frame), cap(frame), "appending to a frame must not damage the next")
			clear(in)
			assert.Equal(t, make([]byte, len(frame)), frame, "a frame is a part of the input")
		})
	}
}

func TestBrokenStreamNamesItsFault(t *testing.T) {
	for name, tc := range map[string]struct {
		format   codec.Format
		in, text string
		want     error
	}{
		"claimed":         {codec.FixedLength(2, big, 9), "\x00\x0a", "10 bytes, and the maximum is 9", codec.ErrTooLarge},
		"largest int64":   {codec.FixedLength(8, big, math.MaxInt), "\x7f" + strings.Repeat("\xff", 7), "9223372036854775807", codec.ErrTooLarge},
		"negative int32":  {codec.FixedLength(4, little, math.MaxInt), "\xfe\xff\xff\xff", ": -2", codec.ErrNegativeLength},
		"negative int64":  {codec.FixedLength(8, big, 9), strings.Repeat("\xff", 8), ": -1", codec.ErrNegativeLength},
		"varint":          {codec.VarintLength(299), "\xac\x02", "300 bytes", codec.ErrTooLarge},
		"negative varint": {codec.VarintLength(9), strings.Repeat("\xff", 9) + "\x01", ": -1", codec.ErrNegativeLength},
		"endless varint":  {codec.VarintLength(9), strings.Repeat("\x80", 10), "64 bits", codec.ErrTooLarge},
		"long line":       {codec.Lines(3), "abcd\n", "4 bytes", codec.ErrTooLarge},
		"endless line":    {codec.Lines(3), "abcde", "maximum of 3", codec.ErrTooLarge},
		"late delimiter":  {codec.Delimited("--", 3), "abcd--", "maximum of 3", codec.ErrTooLarge},
	} {
		_, used, err := codec.NewDecoder(tc.format).Decode([]byte(tc.in))
		assert.ErrorIs(t, err, tc.want, name)
		assert.ErrorContains(t, err, tc.text, name)
		assert.Zero(t, used, name)
	}
}

func TestFrameThatWouldNotComeBackIsRefused(t *testing.T) {
	for name, tc := range map[string]struct {
		format codec.Format
		frame  string
		want   error
	}{
		"past the maximum": {codec.VarintLength(2), "abc", codec.ErrTooLarge},
		"past the width":   {codec.FixedLength(1, big, 1000), strings.Repeat("x", 256), codec.ErrTooLarge},
		"LF inside":        {codec.CRLFLines(9), "a\nb", codec.ErrHasDelimiter},
		"CR before LF":     {codec.Lines(9), "a\r", codec.ErrHasDelimiter},
		"inside":           {codec.Delimited("--", 9), "a--b", codec.ErrHasDelimiter},
		"straddling":       {codec.Delimited("aba", 9), "xab", codec.ErrHasDelimiter},
	} {
		wire, err := tc.format.Append([]byte("kept"), []byte(tc.frame))
		assert.ErrorIs(t, err, tc.want, name)
		assert.Equal(t, "kept", string(wire), name)
	}
}

func TestBadFormatFailsEveryUse(t *testing.T) {
	for text, f := range map[string]codec.Format{
		"zero Format":        {},
		"width is 0":         codec.FixedLength(0, big, 9),
		"width is 9":         codec.FixedLength(9, big, 9),
		"order is nil":       codec.FixedLength(4, nil, 9),
		"size is -1":         codec.FixedLength(4, big, -1),
		"size is 0":          codec.Lines(0),
		"delimiter is empty": codec.Delimited("", 9),
	} {
		_, appendErr := f.Append(nil, nil)
		_, _, decodeErr := codec.NewDecoder(f).Decode([]byte("x"))
		for _, err := range []error{f.Err(), appendErr, decodeErr} {
			assert.ErrorIs(t, err, reactor.ErrConfig, text)
			assert.ErrorContains(t, err, text)
		}
	}
}

// Linear time, shown without a clock: an ending planted in the part that has been
// searched goes unnoticed.
func TestTricklingFrameIsSearchedOnlyOnce(t *testing.T) {
	for _, f := range []codec.Format{codec.Lines(100), codec.Delimited("\r\n", 100)} {
		d, in := codec.NewDecoder(f), append(bytes.Repeat([]byte("x"), 50), "\r\n"...)
		_, used, err := d.Decode(in[:40])
		require.NoError(t, err)
		require.Zero(t, used)
		copy(in[37:], "\r\n")
		_, used, err = d.Decode(in)
		require.NoError(t, err)
		assert.Len(t, in, used)
	}
}

func TestWholeFramesCostNoAllocation(t *testing.T) {
	for _, f := range formats {
		d, wire := codec.NewDecoder(f.Format), make([]byte, 0, 64)
		payload, decoded := []byte("hello"), 0
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			wire, _ = f.Append(wire[:0], payload)
			frame, _, _ := d.Decode(wire)
			decoded = len(frame)
		}), f.name)
		assert.Len(t, payload, decoded, f.name)
	}
}
