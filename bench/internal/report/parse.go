package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// The bounds of a report that is read.
const (
	maxRounds  = 1000    // Of one server. No run has more.
	maxServers = 64      // Of one result.
	maxEntries = 1 << 20 // Of all lists together: 3 bytes of JSON can decode to hundreds.

	// A figure other than 0 lies between these, so that no ratio of two overflows.
	leastFigure, greatestFigure = 1e-30, 1e30
)

// parse decodes a report, or names the cause why text is none.
func parse(text []byte) (*Report, error) {
	if err := checkSyntax(text); err != nil {
		return nil, err
	}
	if err := checkFormat(text); err != nil {
		return nil, err
	}
	if countEntries(text) > maxEntries {
		return nil, fmt.Errorf("too large for a report: more than %d entries in its lists", maxEntries)
	}
	var r Report
	err := json.Unmarshal(text, &r)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("line %d: %s cannot be a JSON %.40s", lineAt(text, wrong.Offset), wrong.Field, wrong.Value)
	}
	if err == nil {
		err = r.check()
	}
	if err != nil {
		return nil, fmt.Errorf("the report is damaged: %.200w", err)
	}
	return &r, nil
}

// checkSyntax says why text is not exactly one JSON object.
func checkSyntax(text []byte) error {
	switch {
	case len(text) == 0:
		return errors.New("the file is empty; a run that fails prints no report")
	case text[0] == '[':
		return errors.New("not a ringbench report: it starts a JSON list, and a report is one object")
	case text[0] != '{':
		return fmt.Errorf("not a ringbench report: it starts with %s, not with the JSON that -json prints", excerpt(text))
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(new(struct{}))
	if broken, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("not a ringbench report, or a damaged one: invalid JSON on line %d: %w", lineAt(text, broken.Offset-1), err)
	}
	if err != nil {
		return fmt.Errorf("the file is cut short: its JSON ends unfinished on line %d", lineAt(text, int64(len(text)-1)))
	}
	rest := trimStart(text[decoder.InputOffset():])
	switch line := lineAt(text, int64(len(text)-len(rest))); {
	case len(rest) == 0:
		return nil
	case checkFormat(text[:decoder.InputOffset()]) == errForeign:
		return errForeign
	case rest[0] == '{':
		return fmt.Errorf("the file holds more than one report: a second starts on line %d; give each its own file (>, not >>)", line)
	default:
		return fmt.Errorf("other text follows the report, on line %d: %s", line, excerpt(rest))
	}
}

var errForeign = errors.New(`not a ringbench report: it is JSON, but lacks a report's "format" and "results"`)

// checkFormat looks at the format alone, since a newer one may give any other field a new type.
func checkFormat(text []byte) error {
	var head struct {
		Format      int
		Results     json.RawMessage
		Comparisons json.RawMessage
	}
	switch err := json.Unmarshal(text, &head); {
	case err != nil || head.Format < 1:
		return errForeign
	case head.Format > Format:
		return fmt.Errorf("the report has format %d, and this program reads format %d; use a newer ringbench", head.Format, Format)
	case head.Results == nil && head.Comparisons != nil:
		return errors.New("a comparison of two reports, not a report; give the two reports themselves")
	case head.Results == nil:
		return errForeign
	}
	return nil
}

func lineAt(text []byte, offset int64) int {
	return 1 + bytes.Count(text[:min(max(offset, 0), int64(len(text)))], []byte("\n"))
}

func excerpt(text []byte) string {
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return fmt.Sprintf("%.30q", bytes.TrimSpace(line))
}

// countEntries counts the entries of all lists in valid JSON. An empty list counts as one.
func countEntries(text []byte) (entries int) {
	var open []byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case ']', '}':
			open = open[:len(open)-1]
		case '[', '{':
			open = append(open, c)
			fallthrough
		case ',':
			if open[len(open)-1] == '[' {
				entries++
			}
		}
	}
	return entries
}

// check refuses what no run can have written, and no reader could show.
func (r *Report) check() error {
	if len(r.Results) == 0 && r.Unfinished == "" && r.Tour == nil {
		return errors.New("it has no results")
	}
	for i, result := range r.Results {
		if n := len(result.Servers); n == 0 || n > maxServers {
			return fmt.Errorf("results[%d] has %d servers, and needs from 1 to %d", i, n, maxServers)
		}
		for j, s := range result.Servers {
			if err := s.check(); err != nil {
				return fmt.Errorf("results[%d].servers[%d] has %w", i, j, err)
			}
		}
	}
	return nil
}

func (s Server) check() error {
	switch {
	case len(s.Rounds) == 0:
		return errors.New("no rounds")
	case len(s.Rounds) > maxRounds:
		return fmt.Errorf("more than %d rounds", maxRounds)
	}
	for _, sample := range append(slices.Clip(s.Rounds), s.Median) {
		for field, value := range reflect.ValueOf(sample).Fields() {
			if v := value.Float(); v != 0 && (v < leastFigure || v > greatestFigure) {
				return fmt.Errorf("an impossible figure: %s is %g", jsonName(field), v)
			}
		}
	}
	return nil
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}
