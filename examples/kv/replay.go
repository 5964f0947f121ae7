package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
)

// replay reads a log of size bytes. It returns the data, and the end of the last whole
// record or transaction. What follows that is torn. Anything else amiss is an error.
func replay(file io.ReaderAt, size int64) (data dataset, whole position, err error) {
	size, err = withoutZeros(file, size)
	if err != nil {
		return nil, 0, err
	}
	r := replayer{data: dataset{}, parser: parser{limit: maxRecord}}
	scanner := bufio.NewScanner(io.NewSectionReader(file, 0, size))
	scanner.Buffer(make([]byte, min(size, 1<<20)), 2*maxRecord)
	scanner.Split(r.split)
	for scanner.Scan() {
		if err := r.take(); err != nil {
			return nil, 0, err
		}
		r.offset += position(len(scanner.Bytes()))
		if r.transaction == nil {
			whole = r.offset
		}
	}
	return r.data, whole, scanner.Err()
}

// withoutZeros returns size less the zeros at the file's end. A power cut can leave a
// file longer than what reached it.
func withoutZeros(file io.ReaderAt, size int64) (int64, error) {
	for buf := make([]byte, 4<<10); size > 0; {
		tail := buf[:min(size, int64(len(buf)))]
		size -= int64(len(tail))
		if _, err := file.ReadAt(tail, size); err != nil {
			return 0, err
		}
		if kept := len(bytes.TrimRight(tail, "\x00")); kept > 0 {
			return size + int64(kept), nil
		}
	}
	return 0, nil
}

type replayer struct {
	data        dataset
	parser      parser
	offset      position // Of the record being read.
	transaction []record // From a MULTI on. Redis has one for an INCR that finds its key expired.
}

type record struct {
	offset position
	words  [][]byte
}

// damage is an error in the record at offset.
func damage(offset position, cause error) error {
	return fmt.Errorf("bad record at offset %d: %w", offset, cause)
}

// nextRecord matches the end of one record and the start of another.
var nextRecord = regexp.MustCompile(`\r\n\*\d+\r\n\$\d\r\n(?i:set|del|incr|pexpireat|select|multi|exec)\r\n`)

// tornHeader matches as much of a count or a length as can come before its newline.
var tornHeader = regexp.MustCompile(`^[*$](\d+\r?)?$`)

// checkTorn tells whether a tear explains why record is not whole. Its first sound bytes have been parsed.
func checkTorn(record []byte, sound int) error {
	switch rest := record[sound:]; {
	case len(rest) > 0 && bytes.IndexByte(rest, '\n') < 0 && !tornHeader.Match(rest):
		return fmt.Errorf("expected a length, got %q", rest)
	case nextRecord.Match(record): // Damage that raises a length has this effect.
		return errors.New("its length reaches past the end of the file, over what look like later records")
	}
	return nil
}

// split is a bufio.SplitFunc for records. It leaves their words in the parser.
func (r *replayer) split(in []byte, atEOF bool) (used int, record []byte, err error) {
	r.parser.release()
	switch {
	case len(in) == 0:
	case r.offset == 0 && bytes.HasPrefix(in, []byte("REDIS")):
		err = errors.New("this is an RDB snapshot; have Redis write with aof-use-rdb-preamble no")
	case in[0] != '*':
		err = fmt.Errorf("expected '*', got %q", in[:1])
	default:
		used, err = r.parser.parse(in)
	}
	if used == 0 && err == nil && atEOF {
		err = checkTorn(in, r.parser.next)
	}
	switch {
	case err != nil:
		return 0, nil, damage(r.offset, err)
	case used == 0:
		return 0, nil, nil
	}
	return used, in[:used], nil
}

// take applies the record that has been split off, or keeps it until its transaction is whole.
func (r *replayer) take() error {
	words := r.parser.args
	switch inside := r.transaction != nil; {
	case len(words) == 0:
		return damage(r.offset, errors.New("it is empty"))
	case !inside && len(words) == 1 && is(words[0], "multi"):
		r.transaction = []record{}
	case !inside:
		return r.apply(record{r.offset, words})
	case len(words) == 1 && is(words[0], "exec"):
		ended := r.transaction
		r.transaction = nil
		return r.apply(ended...)
	default:
		kept := record{offset: r.offset}
		for _, word := range words {
			kept.words = append(kept.words, bytes.Clone(word))
		}
		r.transaction = append(r.transaction, kept)
		// Tried now, or a damaged EXEC would make all that follows look like a torn transaction.
		return (&replayer{data: dataset{}}).apply(kept)
	}
	return nil
}

func (r *replayer) apply(records ...record) error {
	for _, rec := range records {
		if err := r.data.apply(rec.words[0], rec.words[1:]); err != nil {
			return damage(rec.offset, err)
		}
	}
	return nil
}
