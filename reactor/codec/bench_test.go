package codec_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/ringloop/ringloop/reactor/codec"
)

func BenchmarkDecodeWholeFrame(b *testing.B) {
	for _, f := range formats {
		b.Run(f.name, func(b *testing.B) {
			d := codec.NewDecoder(f.Format)
			wire, _ := f.Append(nil, bytes.Repeat([]byte("x"), 64))
			b.ReportAllocs()
			for b.Loop() {
				if _, used, err := d.Decode(wire); used != len(wire) {
					b.Fatal(used, err)
				}
			}
		})
	}
}

// The throughput is the same at every size, if the time is linear.
func BenchmarkDecodeTricklingLine(b *testing.B) {
	const piece = 64
	for _, size := range []int{100 << 10, 1 << 20, 10 << 20} {
		b.Run(fmt.Sprintf("%dKiB", size>>10), func(b *testing.B) {
			d := codec.NewDecoder(codec.Lines(size))
			wire := append(bytes.Repeat([]byte("x"), size-1), '\n')
			b.SetBytes(int64(size))
			for b.Loop() {
				for n := piece; n <= size; n += piece {
					if _, used, err := d.Decode(wire[:n]); (used > 0) != (n == size) {
						b.Fatal(n, used, err)
					}
				}
			}
		})
	}
}
