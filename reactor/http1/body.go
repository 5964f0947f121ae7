package http1

import (
	"bytes"
	"strconv"
)

const (
	// maxChunkLine bounds a chunk's size and extensions.
	maxChunkLine = 4 << 10
	// maxOverhead bounds how far extensions may outgrow the data, since they count toward no other limit.
	maxOverhead = 16 << 10
	// maxSizeDigits is the length of the largest size of a chunk.
	maxSizeDigits = 16
)

// body finds a request's body in the input that follows its head. The zero value is at its end.
type body struct {
	next    bodyPart
	left    int64 // Of the whole body, or of the chunk.
	trailer Fields

	// For chunks.
	total, maxTotal      int64
	overhead             int64
	searched, maxTrailer int
}

type bodyPart uint8

const (
	noMore bodyPart = iota
	plainData
	chunkSize
	chunkData
	chunkEnd
	trailer
	broken // All input is used up, and the body never ends.
)

func (b *body) begin(length, maxTotal int64, maxTrailer int) error {
	switch {
	case length > maxTotal:
		return errLargeBody(maxTotal)
	case length == chunked:
		*b = body{next: chunkSize, maxTotal: maxTotal, maxTrailer: maxTrailer}
	case length > 0:
		*b = body{next: plainData, left: length}
	}
	return nil
}

func (b *body) ended() bool { return b.next == noMore }

// read takes one part from in, and returns any data that it holds.
func (b *body) read(in []byte) (data []byte, used int, err error) {
	switch b.next {
	case chunkSize:
		used, err = b.readChunkSize(in)
	case chunkEnd:
		used, err = b.readChunkEnd(in)
	case trailer:
		used, err = b.readTrailer(in)
	case broken:
		used = len(in)
	default:
		used, err = b.readData(in)
		data = in[:used:used]
	}
	return data, used, err
}

// foresee returns the error that reading in would meet, and changes nothing.
func (b body) foresee(in []byte) error {
	for !b.ended() {
		_, used, err := b.read(in)
		if err == errIncomplete {
			break
		} else if err != nil {
			return err
		}
		in = in[used:]
	}
	return nil
}

func (b *body) readData(in []byte) (used int, err error) {
	if len(in) == 0 {
		return 0, errIncomplete
	}
	used = int(min(int64(len(in)), b.left))
	b.left -= int64(used)
	if b.left == 0 && b.next == chunkData {
		b.next = chunkEnd
	} else if b.left == 0 {
		b.next = noMore
	}
	return used, nil
}

func (b *body) readChunkSize(in []byte) (used int, err error) {
	n, err := scanLine(in[:min(len(in), maxChunkLine)])
	if err == errIncomplete && len(in) >= maxChunkLine {
		return 0, errChunkOverhead
	} else if err != nil {
		return 0, err
	}
	digits, extensions, _ := bytes.Cut(in[:n], []byte(";"))
	parsed, err := strconv.ParseUint(string(digits), 16, 63)
	size := int64(parsed)
	b.overhead = max(b.overhead+int64(len(extensions))-size, 0)
	switch {
	case err != nil || len(digits) > maxSizeDigits:
		return 0, errChunk
	case b.overhead > maxOverhead:
		return 0, errChunkOverhead
	case size > b.maxTotal-b.total:
		return 0, errLargeBody(b.maxTotal)
	case size == 0:
		b.next = trailer
	default:
		b.next, b.left, b.total = chunkData, size, b.total+size
	}
	return n + len(crlf), nil
}

func (b *body) readChunkEnd(in []byte) (used int, err error) {
	used = min(len(in), len(crlf))
	switch {
	case string(in[:used]) != crlf[:used]:
		return 0, errChunk
	case used < len(crlf):
		return 0, errIncomplete
	}
	b.next = chunkSize
	return used, nil
}

func (b *body) readTrailer(in []byte) (used int, err error) {
	in = in[:min(len(in), b.maxTrailer)]
	for more := mayEnd(in, b.searched); more; {
		switch _, n, err := scanField(in[used:]); {
		case err == errIncomplete:
			more = false
		case err != nil:
			return 0, err
		case n == 0:
			b.next, b.trailer = noMore, Fields{in[:used]}
			return used + len(crlf), nil
		default:
			used += n + len(crlf)
		}
	}
	if len(in) == b.maxTrailer {
		return 0, errLongFields
	}
	b.searched = len(in)
	return 0, errIncomplete
}
