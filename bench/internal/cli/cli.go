// Package cli holds what the benchmark commands share: subcommands, signals,
// exit codes, and flags that take lists.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/ringloop/ringloop/bench/internal/render"
)

// Command is a subcommand.
type Command struct {
	Name    string
	Summary string // Without one, it is for the program's own use, and help leaves it out.
	Operand string // Names its arguments, if it takes any: "FILE [FILE]" is one or two.
	Refusal error  // Why it cannot run on this system. It then needs no Define.

	// Define declares the flags, and returns what to run once they are parsed.
	Define func(*flag.FlagSet) func(context.Context) error
}

type usageError struct{ error }

// Usage marks err, unless it is nil, as a fault in the command line.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

// Usagef is Usage(fmt.Errorf(format, args...)).
func Usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }

// Main runs the command that the arguments name, or else the first, and exits.
func Main(program string, commands ...Command) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal kills at once.

	command, args, typed := commands[0], os.Args[1:], program
	if len(args) > 0 && args[0] == "help" {
		args = append(args[1:], "-h")
	}
	named := slices.IndexFunc(commands, func(c Command) bool { return len(args) > 0 && c.Name == args[0] })
	if named >= 0 {
		command, args, commands = commands[named], args[1:], commands[named:named+1]
		typed += " " + command.Name
	}
	err := command.run(ctx, args, program, commands)
	if err == nil {
		os.Exit(0)
	}
	render.ClearProgress()
	code, message := 1, err.Error()
	if ctx.Err() != nil {
		code, message = 130, "interrupted"
	} else if errors.As(err, new(usageError)) {
		code, message = 2, fmt.Sprintf("%v\nRun '%s -h' for help.", err, typed)
	} else if coded, ok := errors.AsType[codedError](err); ok {
		code = coded.code
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", program, message)
	os.Exit(code)
}

func (c Command) run(ctx context.Context, args []string, program string, listed []Command) error {
	flags := flag.NewFlagSet(c.Name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	if c.Refusal != nil {
		if !errors.Is(flags.Parse(args), flag.ErrHelp) {
			return c.Refusal
		}
		help(program, listed, flags)
		fmt.Printf("\n%s: %v\n", c.Name, c.Refusal)
		return nil
	}
	run := c.Define(flags)
	switch err := c.parse(flags, args); {
	case errors.Is(err, flag.ErrHelp):
		help(program, listed, flags)
		return nil
	case err != nil:
		return Usage(err)
	case slices.ContainsFunc(listed, func(c Command) bool { return c.Name == flags.Arg(0) }) && c.Operand == "":
		return Usagef("stray %q: the command comes before its flags", flags.Arg(0))
	case c.Operand == "" && flags.NArg() > 0:
		return Usagef("unknown command or stray argument %q", flags.Arg(0))
	case c.Operand != "" && (flags.NArg() == 0 || flags.NArg() > len(strings.Fields(c.Operand))):
		return Usagef("%s takes %s, and was given %d arguments", c.Name, c.Operand, flags.NArg())
	}
	return run(ctx)
}

// parse takes flags before, between and after the operands, up to a "--".
func (c Command) parse(flags *flag.FlagSet, args []string) error {
	if c.Operand == "" {
		return flags.Parse(args)
	}
	var operands, afterDashes []string
	if i := slices.Index(args, "--"); i >= 0 {
		args, afterDashes = args[:i], args[i+1:]
	}
	for len(args) > 0 {
		if err := flags.Parse(args); err != nil {
			return err
		}
		args = flags.Args()
		if len(args) > 0 {
			operands, args = append(operands, args[0]), args[1:]
		}
	}
	return flags.Parse(slices.Concat([]string{"--"}, operands, afterDashes))
}

func help(program string, commands []Command, flags *flag.FlagSet) {
	fmt.Println("Usage:")
	for _, c := range commands {
		if c.Summary == "" {
			continue
		}
		fmt.Printf("  %s\n    \t%s\n", strings.TrimSpace(program+" "+c.Name+" [flags] "+c.Operand), c.Summary)
	}
	var defaults strings.Builder
	flags.SetOutput(&defaults)
	flags.PrintDefaults()
	if defaults.Len() > 0 {
		fmt.Printf("\nFlags of %s:\n%s", flags.Name(), &defaults)
	}
}

// Given reports whether the command line set the named flag.
func Given(flags *flag.FlagSet, name string) (given bool) {
	flags.Visit(func(f *flag.Flag) { given = given || f.Name == name })
	return given
}
