package harness

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// ColidBinary builds cmd/colid, once in a process, and returns its path.
var ColidBinary = sync.OnceValues(func() (string, error) { return BuildColid() })

// IcebergBinary builds cmd/colid-iceberg, once in a process, where ColidBinary looks for it.
var IcebergBinary = sync.OnceValues(func() (string, error) {
	colid, err := ColidBinary()
	if err != nil {
		return "", err
	}
	return build("colid-iceberg", filepath.Dir(colid))
})

// BuildColid builds cmd/colid with extra flags for go build, such as -tags or -overlay, and returns its path.
func BuildColid(flags ...string) (string, error) {
	dir, err := TempDir("binary")
	if err != nil {
		return "", err
	}
	return build("colid", dir, flags...)
}

func build(program, dir string, flags ...string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, program)
	arguments := append(append([]string{"build", "-C", root, "-o", binary}, flags...), "./cmd/"+program)
	_, err = Output(exec.CommandContext(context.Background(), "go", arguments...))
	return binary, err
}

// Result is how a colid command ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// RunColid runs a colid command to its end in a directory, which is where it looks for colid.yaml. An exit status
// other than zero is not an error.
func RunColid(ctx context.Context, dir string, arguments ...string) (Result, error) {
	cmd, err := ColidCommand(ctx, dir, arguments...)
	if err != nil {
		return Result{}, err
	}
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	process, err := StartProcess(cmd)
	if err != nil {
		return Result{}, err
	}
	status := process.Wait().ExitCode()
	return Result{status, stdout.String(), stderr.String()}, ctx.Err()
}

// StartColid starts a colid command in a directory and leaves it running, until the context ends at the latest.
func StartColid(ctx context.Context, dir string, arguments ...string) (*Process, error) {
	cmd, err := ColidCommand(ctx, dir, arguments...)
	if err != nil {
		return nil, err
	}
	return StartProcess(cmd)
}

// ColidCommand returns a command to adjust and hand to StartProcess.
func ColidCommand(ctx context.Context, dir string, arguments ...string) (*exec.Cmd, error) {
	binary, err := ColidBinary()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, binary, arguments...)
	cmd.Dir = dir
	return cmd, nil
}
