//go:build integration

package mirror_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/colid/colid/test/internal/harness"
)

type migration struct {
	Tool, Name, Table string
	// Quiet is for one that Debezium survives only if the writes start after it.
	Quiet bool
}

// An application is application.py, which has made its first tables.
type application struct {
	migrations []migration

	process *harness.Process
	input   io.Writer
	output  *bufio.Reader
}

func startApplication(t *testing.T, dialect string, port int, database string) *application {
	t.Helper()
	bin, err := harness.Venv(t.Context(), "test/mirror/requirements.txt")
	harness.Require(t, err)
	cmd := exec.CommandContext(t.Context(), filepath.Join(bin, "python"), "application.py", dialect, strconv.Itoa(port), database)
	input, err := cmd.StdinPipe()
	harness.Require(t, err)
	output, err := cmd.StdoutPipe()
	harness.Require(t, err)
	a := &application{input: input, output: bufio.NewReader(output)}
	a.process, err = harness.StartProcess(cmd)
	harness.Require(t, err)
	t.Cleanup(a.process.Kill)
	line, err := a.answer()
	harness.Require(t, err)
	harness.Require(t, json.Unmarshal(line, &a.migrations))
	return a
}

func (a *application) answer() ([]byte, error) {
	line, err := a.output.ReadBytes('\n')
	if err != nil {
		return nil, fmt.Errorf("the application has ended: %w\n%s", err, a.process.Log())
	}
	return line, nil
}

// migrate runs the next migration.
func (a *application) migrate() error {
	if _, err := io.WriteString(a.input, "\n"); err != nil {
		return err
	}
	_, err := a.answer()
	return err
}
