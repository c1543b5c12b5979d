// Package cli has what colid and colid-iceberg share: flags, exit statuses, the printing of holds, and the verb sink.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/colid/colid/consumer"
	"github.com/colid/colid/resolver"
)

// An ExitError sets the exit status of a verb that has already said what it had to say, if Cause is nil.
type ExitError struct {
	Status int
	Cause  error
}

func (e *ExitError) Error() string { return fmt.Sprint(e.Cause) }

// ExitBlocked is the exit status for a hold.
const ExitBlocked = 2

// Main runs a program's command line, and exits.
func Main(root *cobra.Command) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(Execute(ctx, root, os.Args[1:], os.Stdout, os.Stderr))
}

// Execute runs one command line and returns its exit status: 0 done, 2 blocked or held, 1 anything else.
func Execute(ctx context.Context, root *cobra.Command, args []string, stdout, stderr io.Writer) int {
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if exit, found := errors.AsType[*ExitError](err); found {
		if exit.Cause != nil {
			fmt.Fprintln(stderr, "colid:", exit.Cause)
		}
		return exit.Status
	}
	if held, found := errors.AsType[*consumer.HeldError](err); found {
		for _, h := range held.Holds {
			fmt.Fprintf(stderr, "colid: %s partition %d is held at offset %d\n", h.Topic, h.Partition, h.Offset)
			PrintFinding(stderr, h.Finding)
		}
		return ExitBlocked
	}
	fmt.Fprintln(stderr, "colid:", err)
	if blocked, found := errors.AsType[*resolver.BlockedError](err); found {
		PrintFixes(stderr, blocked.Fixes)
		return ExitBlocked
	}
	return 1
}
