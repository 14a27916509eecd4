// Package app is the fempde command line. Each command is a struct of flags
// with a Run method, in a file of its own.
package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
)

type commands struct {
	List     listCommand     `cmd:"" help:"Name the built-in problems."`
	Init     initCommand     `cmd:"" help:"Print a built-in problem, to copy and edit."`
	Solve    solveCommand    `cmd:"" help:"Solve a problem to its tolerance."`
	Show     showCommand     `cmd:"" help:"Print an earlier solve again, and draw its pictures."`
	Eval     evalCommand     `cmd:"" help:"Evaluate a solved problem at your points, or on a grid."`
	Sample   sampleCommand   `cmd:"" help:"Run the particle method of a problem, or draw from its solution."`
	Validate validateCommand `cmd:"" help:"Tell whether samples agree with the solution of a problem."`
	Study    studyCommand    `cmd:"" help:"Run a convergence study, or a sweep over any key."`
	Mesh     meshCommand     `cmd:"" help:"Build or read a mesh, and describe it."`

	Version kong.VersionFlag `help:"Print the version."`
}

const description = `Finite elements for the continuum equations behind particle samplers.

Example:

    fempde solve banana

Exit status: 0 done, 1 the numerics failed or missed the tolerance, 2 bad input, 3 samples found inconsistent.`

// The exit statuses. An error with an ExitCode method names its own.
const (
	statusFailed      = 1
	statusBadInput    = 2
	statusInterrupted = 130
)

// session is what every command's Run method is given.
type session struct {
	ctx context.Context
	// stdout and stderr let no control character through but line breaks and tabs.
	stdout, stderr io.Writer
	// screen is the plain standard error, for the progress bar. It may be nil.
	screen *os.File
	// args is the command line without the program's name.
	args []string
	// read says what has been taken from tables.
	read []problems.Reading
	// saving is held while an interrupted run stores what it has finished.
	saving sync.Mutex
}

// Main runs the process's command line and returns its exit status.
func Main() (status int) {
	prepareMemory()
	s := &session{stdout: output.Terminal{Writer: os.Stdout}, stderr: output.Terminal{Writer: os.Stderr}, screen: os.Stderr, args: os.Args[1:]}
	defer s.heedInterrupts()()
	defer func() {
		// Left alone, a panic would exit with the status of bad input.
		if cause := recover(); cause != nil {
			fmt.Fprintf(s.stderr, "fempde: internal error: %v\n%s", cause, debug.Stack())
			status = statusFailed
		}
	}()
	return s.conclude(s.run())
}

// heedInterrupts gives s a context that Ctrl-C cancels. Work that has not
// stopped two seconds later ends with the process, unless it is saving. A second
// Ctrl-C ends it at once.
func (s *session) heedInterrupts() (cancel context.CancelFunc) {
	s.ctx, cancel = context.WithCancel(context.Background())
	quit := func() {
		s.say("interrupted")
		os.Exit(statusInterrupted)
	}
	go func() {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
		<-signals
		cancel()
		time.AfterFunc(2*time.Second, func() {
			s.saving.Lock()
			quit()
		})
		<-signals
		quit()
	}()
	return cancel
}

func (s *session) run() error {
	parser, err := kong.New(&commands{}, kong.Name("fempde"), kong.Description(description),
		kong.Writers(s.stdout, s.stderr), kong.Vars{"version": "fempde " + version()},
		kong.WithHyphenPrefixedParameters(true), kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 100}))
	if err != nil {
		return err
	}
	args := s.args
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err == nil {
		err = checkRepeats(command)
	}
	if err != nil {
		return pde.Refuse("", "%v (see --help)", err)
	}
	return command.Run(s)
}

// say tells the user something, in one line on standard error.
func (s *session) say(sentence string) { fmt.Fprintln(s.stderr, "fempde:", output.Printable(sentence)) }

// conclude tells the user of an error, and returns the exit status.
func (s *session) conclude(err error) int {
	if err == nil {
		return 0
	}
	if s.ctx.Err() != nil {
		s.say("interrupted")
		return statusInterrupted
	}
	s.say(err.Error())
	var refusal *pde.InputError
	var coded kong.ExitCoder
	switch {
	case errors.As(err, &refusal):
		return statusBadInput
	case errors.As(err, &coded):
		return coded.ExitCode()
	}
	return statusFailed
}

// version returns the module's version, as the Go tool has stamped it.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
