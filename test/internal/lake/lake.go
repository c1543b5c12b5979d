// Package lake has what tests of the Iceberg sink need around it: catalogs, S3 on loopback, and three readers that share no
// code with the sink. The readers stay running, so that a comparison costs no start.
package lake

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/colid/colid/test/internal/harness"
)

// A Reader is another project's implementation of Iceberg.
type Reader string

// The readers.
const (
	Java      Reader = "Java"
	DuckDB    Reader = "DuckDB"
	PyIceberg Reader = "PyIceberg"
)

// Readers has each of them.
var Readers = []Reader{Java, DuckDB, PyIceberg}

// Services are shared by any number of warehouses. Each starts when it is first needed, and ends with this process at the latest.
type Services struct {
	java, python func() (*engine, error)
	postgres     func() (*harness.Postgres, error)
	s3           func() (url string, err error)

	mutex sync.Mutex
	stops []func()
}

// NewServices also changes this process's environment, so that no child looks for AWS credentials.
func NewServices() (*Services, error) {
	s := &Services{}
	s.java, s.python = sync.OnceValues(s.startJava), sync.OnceValues(s.startPython)
	s.postgres, s.s3 = sync.OnceValues(s.startPostgres), sync.OnceValues(s.startS3)
	return s, stopSearchForCredentials()
}

// stopSearchForCredentials leaves every AWS SDK nothing but the keys that it is given: no variable, file or metadata service.
func stopSearchForCredentials() (err error) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	return errors.Join(err, os.Setenv("AWS_EC2_METADATA_DISABLED", "true"), os.Setenv("AWS_REGION", region),
		os.Setenv("AWS_CONFIG_FILE", os.DevNull), os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull))
}

func (s *Services) atClose(stop func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stops = append(s.stops, stop)
}

// Close stops what has started.
func (s *Services) Close() {
	for _, stop := range s.stops {
		stop()
	}
}

func (s *Services) startPostgres() (*harness.Postgres, error) {
	server, err := harness.StartPostgres(context.Background())
	if err == nil {
		s.atClose(server.Close)
	}
	return server, err
}

func (s *Services) startJava() (*engine, error) {
	cmd, err := harness.Java(context.Background(), "test/java/iceberg", "colid.test.Engine")
	if err != nil {
		return nil, err
	}
	return s.startEngine(cmd)
}

func (s *Services) startPython() (*engine, error) {
	bin, err := harness.Venv(context.Background(), "test/internal/lake/requirements.txt")
	if err != nil {
		return nil, err
	}
	root, _ := harness.Root() // Venv has found it
	return s.startEngine(exec.CommandContext(context.Background(), filepath.Join(bin, "python"), filepath.Join(root, "test/internal/lake/readers.py")))
}

// An engine is Engine.java or readers.py, which answer each line of JSON with one line.
type engine struct {
	mutex   sync.Mutex
	process *harness.Process
	input   io.Writer
	output  *bufio.Reader
}

type request struct {
	Verb      string            `json:"verb"`
	Reader    Reader            `json:"reader,omitempty"`
	Catalog   map[string]string `json:"catalog"`
	Namespace string            `json:"namespace,omitempty"`
	Table     string            `json:"table,omitempty"`
	Snapshot  int64             `json:"snapshot,omitempty"`
	Select    string            `json:"select,omitempty"`
	Port      int               `json:"port,omitempty"`
}

// An answer has the parts that its request's verb fills.
type answer struct {
	Error   string
	Tables  []string
	Columns []string
	Rows    [][]*cell
	Description
}

func (s *Services) startEngine(cmd *exec.Cmd) (*engine, error) {
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	process, err := harness.StartProcess(cmd)
	if err != nil {
		return nil, err
	}
	s.atClose(process.Kill)
	return &engine{process: process, input: input, output: bufio.NewReader(output)}, nil
}

func (e *engine) ask(r request) (a answer, err error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	var line []byte
	if err = json.NewEncoder(e.input).Encode(r); err == nil {
		line, err = e.output.ReadBytes('\n')
	}
	if err != nil {
		return a, fmt.Errorf("%s has ended: %w\n%s", r.Reader, err, e.process.Log())
	}
	if err = json.Unmarshal(line, &a); err == nil && a.Error != "" {
		err = fmt.Errorf("%s cannot %s %s.%s: %.3000s", r.Reader, r.Verb, r.Namespace, r.Table, a.Error)
	}
	return a, err
}
