package report

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode"
	"unicode/utf16"
)

const (
	maxFileSize   = 256 << 20
	byteOrderMark = "\ufeff"
)

// Saved is a report that was read from a file.
type Saved struct {
	*Report
	Name string // The file's path, or "standard input".
	text []byte // The JSON as it was saved, but in UTF-8.
}

// Open reads the report in a file, or on standard input if path is "-". An error names the file.
func Open(path string) (saved Saved, err error) {
	saved.Name = path
	if path == "-" {
		saved.Name = "standard input"
		saved.text, err = readText(os.Stdin)
	} else {
		saved.text, err = readFile(path)
	}
	if err == nil {
		saved.Report, err = parse(saved.text)
	}
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		err = named.Err
	}
	if err != nil {
		return Saved{}, fmt.Errorf("%s: %w", saved.Name, err)
	}
	return saved, nil
}

// Read reads what Write wrote. Every result that it returns has a server, and every server a round.
func Read(from io.Reader) (*Report, error) {
	text, err := readText(from)
	if err != nil {
		return nil, err
	}
	return parse(text)
}

// Write writes the JSON as it was saved, so that no digit changes and no unknown field is lost.
func (s Saved) Write(w io.Writer) error { return writePrintable(w, s.text) }

// writePrintable writes JSON with escapes for the characters that a terminal might obey.
func writePrintable(w io.Writer, text []byte) error {
	var out bytes.Buffer
	for _, r := range string(bytes.TrimSpace(text)) {
		switch {
		case r == '\r': // Like the next two, it is valid only between tokens.
		case r == '\n' || r == '\t' || unicode.IsGraphic(r):
			out.WriteRune(r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		}
	}
	out.WriteByte('\n')
	_, err := out.WriteTo(w)
	return err
}

var errTooLarge = fmt.Errorf("too large for a report: more than %d MiB", maxFileSize>>20)

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	switch info, err := file.Stat(); {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("a directory, not a report")
	case info.Size() > maxFileSize:
		return nil, errTooLarge
	}
	return readText(file)
}

// readText reads UTF-8, or UTF-16 that starts with a byte-order mark, as Windows PowerShell's > writes it.
func readText(from io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(from, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, errTooLarge
	}
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(text) >= 2 && order.Uint16(text) == 0xfeff {
			units := make([]uint16, len(text)/2)
			for i := range units {
				units[i] = order.Uint16(text[2*i:])
			}
			text = []byte(string(utf16.Decode(units)))
		}
	}
	return trimStart(text), nil
}

func trimStart(text []byte) []byte { return bytes.TrimLeft(text, " \t\r\n"+byteOrderMark) }
