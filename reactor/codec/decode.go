package codec

// Decoder finds the frames of one stream. It holds no bytes, only how far it has
// searched. One goroutine at a time may use it.
type Decoder struct {
	format Format
	seen   int // How much of the next frame has been searched for its end.
}

// NewDecoder returns a Decoder for a stream in format f.
func NewDecoder(f Format) *Decoder { return &Decoder{format: f} }

// Decode returns the frame at the front of in, and how many bytes of in it took
// up. The frame is a part of in, with no spare capacity, and may be empty.
//
// If the frame is not whole yet, used is 0, and the next call must have the same
// bytes with more behind them. OnData's input works like that. After an error,
// [ErrTooLarge] or [ErrNegativeLength], the stream cannot be followed any further.
func (d *Decoder) Decode(in []byte) (frame []byte, used int, err error) {
	frame, size, err := d.cut(in)
	if size > len(in) {
		size = 0
	}
	return frame, size, err
}

// cut is Decode that gives an unfinished frame's least size, which is past len(in).
func (d *Decoder) cut(in []byte) (frame []byte, size int, err error) {
	if d.format.marker == nil {
		return nil, 0, d.format.Err()
	}
	frame, size, err = d.format.marker.cut(in, min(d.seen, len(in)), d.format.max)
	if d.seen = 0; size > len(in) {
		d.seen = len(in)
	}
	return frame, size, err
}
