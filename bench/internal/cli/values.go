package cli

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// value is a flag that shows its default as the text that it was parsed from.
type value[T any] struct {
	text   string
	parsed T
	parse  func(string) (T, error)
}

func (v *value[T]) String() string { return v.text }

func (v *value[T]) Set(text string) (err error) {
	v.text = text
	v.parsed, err = v.parse(text)
	return err
}

// Flag declares a flag that parse reads.
func Flag[T any](flags *flag.FlagSet, name, initial, usage string, parse func(string) (T, error)) *T {
	v := &value[T]{parse: parse}
	if err := v.Set(initial); err != nil {
		panic(err)
	}
	flags.Var(v, name, usage)
	return &v.parsed
}

// ListOf parses values with commas between.
func ListOf[T any](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) (list []T, err error) {
		for item := range strings.SplitSeq(text, ",") {
			v, err := parse(strings.TrimSpace(item))
			if err != nil {
				return nil, err
			}
			list = append(list, v)
		}
		return list, nil
	}
}

// OneOf parses a choice among names.
func OneOf[T ~string](names ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		if !slices.Contains(names, T(text)) {
			return "", fmt.Errorf("want one of %v", names)
		}
		return T(text), nil
	}
}

// Count parses a number of things.
func Count(text string) (int, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 1 {
		return 0, errors.New("want a whole number from 1 to 2147483647")
	}
	return int(n), nil
}

var sizeSyntax = regexp.MustCompile(`^(\d+) ?(?:([kmg])(?:i?b)?|b)?$`)

var unitShifts = map[string]int{"k": 10, "m": 20, "g": 30}

// Size parses a number of bytes, such as 64, 16k or 1MiB.
func Size(text string) (int, error) {
	if m := sizeSyntax.FindStringSubmatch(strings.ToLower(text)); m != nil {
		if n, err := Count(m[1]); err == nil {
			return n << unitShifts[m[2]], nil
		}
	}
	return 0, errors.New("want a positive size such as 64, 16KiB or 1MiB")
}

// Limit is Size for a number that may be huge, or 0 for no limit.
func Limit(text string) (int, error) {
	if m := sizeSyntax.FindStringSubmatch(strings.ToLower(text)); m != nil {
		shift := unitShifts[m[2]]
		if n, err := strconv.ParseInt(m[1], 10, 64-shift); err == nil {
			return int(n) << shift, nil
		}
	}
	return 0, errors.New("want a size such as 64MiB or 2GiB, or 0 for none")
}
