package main

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"
)

const spaces = " \t\r\v\f"

var errQuotes = errors.New("unbalanced quotes in request")

// appendWords splits a typed request at its spaces, with the quoting of redis-cli.
// It leaves line unchanged, since a request that has to wait is parsed again.
func appendWords(words [][]byte, line []byte) ([][]byte, error) {
	for {
		line = bytes.TrimLeft(line, spaces)
		if len(line) == 0 {
			return words, nil
		}
		end := bytes.IndexAny(line, " \t\r\"'")
		if end < 0 {
			return append(words, line), nil
		}
		word, rest := line[:end:end], line[end:]
		if rest[0] == '"' || rest[0] == '\'' {
			var ok bool
			word, rest, ok = appendQuoted(word, rest[1:], rest[0])
			if !ok {
				return words, errQuotes
			}
		}
		words, line = append(words, word), rest
	}
}

// appendQuoted reads s up to its closing quote, which must end the word.
func appendQuoted(word, s []byte, quote byte) (_, rest []byte, ok bool) {
	for len(s) > 0 {
		b, size := s[0], 1
		switch {
		case b == quote:
			return word, s[1:], len(s) == 1 || strings.IndexByte(spaces, s[1]) >= 0
		case b != '\\' || len(s) == 1:
		case quote == '"':
			b, size = unescape(s)
		case s[1] == '\'':
			b, size = '\'', 2
		}
		word, s = append(word, b), s[size:]
	}
	return nil, nil, false
}

// unescape reads a backslash and what it escapes.
func unescape(s []byte) (b byte, size int) {
	var decoded [1]byte
	if len(s) >= 4 && s[1] == 'x' {
		if _, err := hex.Decode(decoded[:], s[2:4]); err == nil {
			return decoded[0], 4
		}
	}
	if i := strings.IndexByte("nrtba", s[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return s[1], 2
}
