//go:build linux

package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/ringloop/ringloop/bench/internal/cli"
	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/bench/internal/rounds"
)

const (
	ioURing  = "io_uring"
	epoll    = "epoll"
	portable = "portable"

	seeDoctor = "'ringbench doctor' says what to change."
)

// sideFlags holds the flags of ab that say what A and B are.
type sideFlags struct {
	flags                    *flag.FlagSet
	a, b                     *string
	server, serverA, serverB *string
}

func declareSides(f *flag.FlagSet) sideFlags {
	backend := cli.OneOf(ioURing, epoll, portable)
	return sideFlags{
		flags:   f,
		a:       cli.Flag(f, "a", ioURing, "`backend` of side A: io_uring, epoll or portable", backend),
		b:       cli.Flag(f, "b", epoll, "`backend` of side B", backend),
		server:  f.String("server", "", "shell `command` of your own server, run with RINGLOOP_BACKEND set;\n{addr}, {host} and {port} become a free address, and {loops} the value of -loops"),
		serverA: f.String("server-a", "", "shell `command` of side A alone, such as a server before a change; both sides\nthen get the same back end, unless -a and -b both say otherwise"),
		serverB: f.String("server-b", "", "shell `command` of side B alone, such as the server after it"),
	}
}

// side is a program on a back end.
type side struct {
	name    string
	command string // Empty for the built-in server.
	backend string
	chosen  bool // The back end was meant for this program, which should then obey.
}

func (c sideFlags) twoPrograms() bool { return *c.serverA != "" || *c.serverB != "" }

func (c sideFlags) check() error {
	for name, command := range map[string]string{"server-a": *c.serverA, "server-b": *c.serverB} {
		if cli.Given(c.flags, name) && strings.TrimSpace(command) == "" { // As from a variable that is not set.
			return fmt.Errorf("-%s is empty", name)
		}
	}
	if *c.server != "" && *c.serverA != "" && *c.serverB != "" {
		return errors.New("-server has no side left, with both -server-a and -server-b")
	}
	return nil
}

// shared returns the user's server that both sides run, if there is one.
func (c sideFlags) shared() string {
	if c.twoPrograms() {
		return ""
	}
	return *c.server
}

// choose returns A and B, or B alone if A is only by default on an io_uring that is unavailable.
func (c sideFlags) choose(whyNotIOURing error) ([]side, error) {
	sides := []side{{*c.a, *c.server, *c.a, true}, {*c.b, *c.server, *c.b, true}}
	if c.twoPrograms() {
		sides = c.programs()
	}
	switch {
	case whyNotIOURing == nil || sides[0].backend != ioURing && sides[1].backend != ioURing:
		return sides, nil
	case sides[1].backend == ioURing || cli.Given(c.flags, "a"):
		return nil, fmt.Errorf("io_uring was asked for, but is unavailable: %w\n%s", whyNotIOURing, seeDoctor)
	}
	fmt.Fprintf(os.Stderr, "io_uring is unavailable: %v\nMeasuring %s alone. %s\n\n", whyNotIOURing, sides[1].name, seeDoctor)
	return sides[1:], nil
}

// programs returns sides that differ in their programs, and only on request in their back ends.
func (c sideFlags) programs() []side {
	a := side{command: cmp.Or(*c.serverA, *c.server), backend: *c.a, chosen: cli.Given(c.flags, "a")}
	b := side{command: cmp.Or(*c.serverB, *c.server), backend: *c.b, chosen: cli.Given(c.flags, "b")}
	if !a.chosen && !b.chosen {
		a.backend = cmp.Or(os.Getenv("RINGLOOP_BACKEND"), "auto")
	} else if !a.chosen {
		a.backend = b.backend
	}
	if !b.chosen {
		b.backend = a.backend
	}
	a.name, b.name = programName(a.command, b.command), programName(b.command, a.command)
	if a.backend != b.backend {
		a.name, b.name = a.name+" on "+a.backend, b.name+" on "+b.backend
	}
	return []side{a, b}
}

// serverFor returns the side's server for a workload.
func (s side) serverFor(w report.Workload) (rounds.Server, error) {
	w.Server = s.command
	if err := checkServer(w); err != nil {
		return rounds.Server{}, err
	}
	server := serverFor(w, s.backend)
	server.Name = s.name
	if s.chosen && s.command != "" {
		server.Obeys = s.backend
	}
	return server, nil
}

// programName names a command by its program, and if the other runs one of the same name,
// by the first word that the other lacks.
func programName(command, other string) string {
	name, words, others := program(command), shellWords(command), shellWords(other)
	if name != program(other) {
		return shorten(name)
	}
	i := slices.IndexFunc(words, func(word string) bool { return !slices.Contains(others, word) })
	switch {
	case i < 0:
		return shorten(name)
	case path.Base(words[i]) == name:
		return shorten(path.Clean(words[i]))
	case i > 0 && strings.HasPrefix(words[i-1], "-") && !strings.HasPrefix(words[i], "-"):
		return shorten(name) + " " + shorten(words[i-1]+" "+words[i])
	}
	return shorten(name) + " " + shorten(words[i])
}

// program guesses what a command line runs. It looks past "cd x &&", variables and launchers.
func program(command string) string {
	if command == "" {
		return "ringloop"
	}
	steps := strings.Split(command, "&&")
	for _, word := range shellWords(steps[len(steps)-1]) {
		if !strings.Contains(word, "=") && !slices.Contains([]string{"exec", "env", "go", "run"}, word) {
			return path.Base(word)
		}
	}
	return "server"
}

func shellWords(command string) []string {
	return strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(command))
}

// shorten keeps the end of a long word, where paths differ most.
func shorten(word string) string {
	const longest = 20
	if runes := []rune(word); len(runes) > longest {
		return "…" + string(runes[len(runes)-longest+1:])
	}
	return word
}
