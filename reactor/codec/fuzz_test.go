package codec_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/reactor/codec"
)

// maxFrame is small, so that the fuzzer often runs into it.
const maxFrame = 130

var formats = []struct {
	name string
	codec.Format
	ending string // Of the formats that have one.
}{
	{"1", codec.FixedLength(1, big, maxFrame), ""},
	{"2-big", codec.FixedLength(2, big, maxFrame), ""},
	{"3-little", codec.FixedLength(3, little, maxFrame), ""},
	{"4-big", codec.FixedLength(4, big, maxFrame), ""},
	{"8-little", codec.FixedLength(8, little, maxFrame), ""},
	{"varint", codec.VarintLength(maxFrame), ""},
	{"lines", codec.Lines(maxFrame), "\n"},
	{"crlf", codec.CRLFLines(maxFrame), "\r\n"},
	{"nul", codec.Delimited("\x00", maxFrame), "\x00"},
	{"overlapping", codec.Delimited("abab", maxFrame), "abab"},
}

// outcome is all that a stream's reader learns.
type outcome struct {
	Frames []string
	Used   int
	Err    string
}

// decode offers stream as a connection would, if it came in pieces whose sizes
// cycle through cuts, each plus one. With no cuts it comes whole.
func decode(f codec.Format, stream, cuts []byte) (o outcome) {
	d := codec.NewDecoder(f)
	for i, arrived := 0, 0; arrived < len(stream); i++ {
		piece := len(stream)
		if len(cuts) > 0 {
			piece = int(cuts[i%len(cuts)]) + 1
		}
		for arrived = min(arrived+piece, len(stream)); o.Used < arrived; {
			frame, used, err := d.Decode(stream[o.Used:arrived:arrived])
			if err != nil {
				o.Err = err.Error()
				return o
			}
			if used == 0 {
				break
			}
			o.Frames, o.Used = append(o.Frames, string(frame)), o.Used+used
		}
	}
	return o
}

func FuzzSameFramesHoweverTheStreamIsCut(f *testing.F) {
	f.Fuzz(func(t *testing.T, stream, cuts []byte) {
		for _, format := range formats {
			whole := decode(format.Format, stream, nil)
			require.Equal(t, whole, decode(format.Format, stream, cuts), format.name)
			require.Equal(t, whole, decode(format.Format, stream, []byte{0}), format.name)
			for _, frame := range whole.Frames {
				require.LessOrEqual(t, len(frame), maxFrame, format.name)
			}
		}
	})
}

// The fuzzer's data is several frames, with "|" between them.
func FuzzEncodedFramesComeBack(f *testing.F) {
	f.Fuzz(func(t *testing.T, data, cuts []byte) {
		for _, format := range formats {
			var stream []byte
			var want outcome
			for frame := range bytes.SplitSeq(data, []byte("|")) {
				var err error
				if stream, err = format.Append(stream, frame); err == nil {
					want.Frames = append(want.Frames, string(frame))
				} else if len(frame) <= maxFrame { // Then the refusal must have been needed.
					require.ErrorIs(t, err, codec.ErrHasDelimiter, format.name)
					forced := decode(format.Format, fmt.Append(nil, string(frame), format.ending), nil)
					require.NotEqual(t, string(frame), forced.Frames[0], format.name)
				}
			}
			want.Used = len(stream)
			require.Equal(t, want, decode(format.Format, stream, cuts), format.name)
		}
	})
}
