package main

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
)

// expectRun runs a command line, checks its status and that its output has each text, and returns that output.
func expectRun(t *testing.T, status int, line string, texts ...string) string {
	t.Helper()
	var out strings.Builder
	if got := cli.Execute(t.Context(), newRootCommand(), strings.Fields(line), &out, &out); got != status {
		t.Fatalf("colid %s: status %d, want %d\n%s", line, got, status, &out)
	}
	for _, text := range texts {
		if !strings.Contains(out.String(), text) {
			t.Errorf("colid %s does not print %q:\n%s", line, text, &out)
		}
	}
	return out.String()
}

func TestVersionCompletionAndSchema(t *testing.T) {
	expectRun(t, 0, "--version", "colid version ", "(go1.")
	expectRun(t, 0, "completion bash", "__start_colid")
	expectRun(t, 0, "__complete init --sasl scram", "scram-sha-512")
	expectRun(t, 0, "config-schema", `"on_bad_record"`)
	expectRun(t, 1, "run --until", "unknown flag: --until; see colid run --help")
}

func TestEveryExampleInTheHelpAndTheOperatorsPagesParses(t *testing.T) {
	var examples []string
	var collect func(*cobra.Command)
	collect = func(cmd *cobra.Command) {
		examples = append(examples, cmd.Example)
		for _, child := range cmd.Commands() {
			collect(child)
		}
	}
	collect(newRootCommand())
	for _, page := range []string{"operations.md", "security.md"} {
		text, err := os.ReadFile(filepath.Join("../../docs", page))
		if err != nil {
			t.Fatal(err)
		}
		examples = append(examples, regexp.MustCompile("(?s)```sh\n.*?```").FindAllString(string(text), -1)...)
	}
	lines := regexp.MustCompile(`(?m)^ *colid (.+?)(  | [#>|].*|$)`).FindAllStringSubmatch(strings.ReplaceAll(strings.Join(examples, "\n"), "\\\n", ""), -1)
	if len(lines) < 20 {
		t.Fatalf("only %d examples", len(lines))
	}
	for _, line := range lines {
		cmd, rest, err := newRootCommand().Find(strings.Fields(line[1]))
		if err == nil {
			err = cmd.ParseFlags(rest)
		}
		if err != nil {
			t.Errorf("colid %s: %v", line[1], err)
		}
	}
}

// closedPort returns a loopback address that we held a moment ago.
func closedPort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}
