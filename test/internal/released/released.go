// Package released builds the first release of colid from the repository's history, for tests that upgrade from it.
package released

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/colid/colid/test/internal/harness"
)

// Commit is the release.
const Commit = "71d7258bfd5bdad5eabc9bc12df84b99e7151141"

// Binary builds the release's cmd/colid, once in a process, and returns its path.
var Binary = sync.OnceValues(func() (string, error) {
	source, err := Source()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(filepath.Dir(source), "colid")
	return binary, run(source, "go", "build", "-trimpath", "-buildvcs=false", "-o", binary, "./cmd/colid")
})

// Source unpacks the release, once in a process, and returns its directory. A shallow clone first fetches the commit.
var Source = sync.OnceValues(func() (string, error) {
	root, err := harness.Root()
	if err != nil {
		return "", err
	}
	if run(root, "git", "cat-file", "-e", Commit) != nil {
		if err := run(root, "git", "fetch", "--quiet", "--depth", "1", "origin", Commit); err != nil {
			return "", fmt.Errorf("the released commit is %w in this checkout: %w", harness.ErrMissing, err)
		}
	}
	dir, err := harness.TempDir("released")
	if err != nil {
		return "", err
	}
	source, archive := filepath.Join(dir, "source"), filepath.Join(dir, "source.tar")
	if err := os.Mkdir(source, 0o750); err != nil {
		return "", err
	}
	if err := run(root, "git", "archive", "--output", archive, Commit); err != nil {
		return "", err
	}
	return source, run(source, "tar", "-xf", archive)
})

func run(dir, name string, arguments ...string) error {
	cmd := exec.CommandContext(context.Background(), name, arguments...)
	cmd.Dir = dir
	_, err := harness.Output(cmd)
	return err
}
