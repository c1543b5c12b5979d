//go:build integration

// Package release installs colid as its users do, and runs it outside the checkout.
package release

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/resolver"
	"github.com/colid/colid/test/internal/harness"
)

const module, tag = "github.com/colid/colid", "v0.0.1"

func run(t *testing.T, dir, name string, arguments ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, arguments...)
	cmd.Dir = dir
	out, err := harness.Output(cmd)
	harness.Require(t, err)
	return out
}

// taggedCopy commits the working tree's files to a new repository, and returns its directory.
func taggedCopy(t *testing.T) string {
	t.Helper()
	root, err := harness.Root()
	harness.Require(t, err)
	repository := t.TempDir()
	git := func(arguments ...string) {
		run(t, root, "git", append([]string{"--git-dir", filepath.Join(repository, ".git"), "-c", "user.name=test", "-c", "user.email=test@example.com",
			"-c", "commit.gpgSign=false", "-c", "tag.gpgSign=false"}, arguments...)...)
	}
	run(t, repository, "git", "init", "--quiet")
	git("--work-tree", root, "add", "--all")
	git("commit", "--quiet", "--message", "Release")
	git("tag", tag)
	git("remote", "add", "origin", "https://"+module)
	run(t, repository, "git", "checkout", "--quiet", "--", ".")
	return repository
}

func expectDemo(t *testing.T, binary string) {
	t.Helper()
	elsewhere := t.TempDir()
	if version := run(t, elsewhere, binary, "--version"); !strings.HasPrefix(version, "colid version "+tag+" ") {
		t.Error(version)
	}
	if story := run(t, elsewhere, binary, "demo"); !strings.Contains(story, "customer_id") {
		t.Error(story)
	}
}

// expectIcebergSink sees that colid finds its second program, and that this writes a table.
func expectIcebergSink(t *testing.T, binary string) {
	t.Helper()
	c, warehouse := testkit.Start(t), t.TempDir()
	if version := run(t, c.Dir, binary+"-iceberg", "--version"); !strings.Contains(version, " version "+tag) {
		t.Error(version)
	}
	c.Table("shop.public.orders", 1, "id int key").WithLog(resolver.PostgreSQL).Insert(1)
	c.Configure("", fmt.Sprintf("sinks: {lake: {iceberg: {warehouse: %q}}}", warehouse))
	run(t, c.Dir, binary, "run", "--until-caught-up")
	run(t, c.Dir, binary, "sink", "lake", "--until-caught-up")
	if files, _ := filepath.Glob(filepath.Join(warehouse, "public", "orders", "data", "*.parquet")); len(files) != 1 {
		t.Errorf("the table has the files %v", files)
	}
}

func TestFromAReleaseArchive(t *testing.T) {
	repository, unpacked := taggedCopy(t), t.TempDir()
	run(t, repository, "goreleaser", "check")
	settings, err := os.ReadFile(filepath.Join(repository, ".goreleaser.yaml"))
	harness.Require(t, err)
	target, forThisMachine := runtime.GOOS+"_"+runtime.GOARCH, filepath.Join(t.TempDir(), "goreleaser.yaml")
	harness.Require(t, os.WriteFile(forThisMachine, regexp.MustCompile(`targets: .*`).ReplaceAll(settings, []byte("targets: ["+target+"]")), 0o600))
	run(t, repository, "goreleaser", "release", "--skip", "publish,announce", "--config", forThisMachine)

	run(t, unpacked, "tar", "-xzf", filepath.Join(repository, "dist", "colid_"+tag[1:]+"_"+target+".tar.gz"))
	for _, file := range []string{"docs/operations.md", "deploy/helm/colid/templates/statefulset.yaml", "colid.schema.json"} {
		_, err := os.Stat(filepath.Join(unpacked, file))
		harness.Require(t, err)
	}
	expectDemo(t, filepath.Join(unpacked, "colid"))
	expectIcebergSink(t, filepath.Join(unpacked, "colid"))
}

func TestByGoInstallFromAGitURL(t *testing.T) {
	repository, bin := taggedCopy(t), t.TempDir()
	goEnv := func(name string) string { return strings.TrimSpace(run(t, bin, "go", "env", name)) }
	for name, value := range map[string]string{
		"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0": "https://" + module,
		"GOPRIVATE": module, "GOSUMDB": "off", "GOBIN": bin,
		// The made-up version stays out of the real module cache, which serves the dependencies.
		"GOMODCACHE": t.TempDir(), "GOPROXY": "file://" + goEnv("GOMODCACHE") + "/cache/download," + goEnv("GOPROXY"),
	} {
		t.Setenv(name, value)
	}
	run(t, bin, "go", "install", "-trimpath", "-modcacherw", module+"/cmd/colid@"+tag, module+"/cmd/colid-iceberg@"+tag)
	expectDemo(t, filepath.Join(bin, "colid"))
	expectIcebergSink(t, filepath.Join(bin, "colid"))
}
