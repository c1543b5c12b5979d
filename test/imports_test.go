// Package test holds the rules that span the whole module. The tests across processes are in the folders below it.
package test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/colid/colid/"

// A package may import only those in earlier layers.
var layers = [][]string{
	{"resolver", "internal/catalog/edit", "internal/evidence/naming", "internal/embedded", "internal/migrate", "internal/diskindex"},
	{"avroid", "internal/config", "internal/evidence/look", "internal/evidence/statement", "internal/sample"},
	{"internal/catalog", "internal/registry", "internal/connectjson", "internal/credentials", "internal/files",
		"internal/evidence/mysqlddl", "internal/iceberg", "internal/dpone", "internal/testkit", "internal/testkit/manifest"},
	{"internal/outcome", "internal/testkit/churn"},
	{"internal/cluster"},
	{"internal/projector", "sinks"},
	{"internal/evidence", "internal/sink", "internal/tail"},
	{"internal/refresh", "internal/starter", "sinks/postgres", "sinks/iceberg"},
	{"internal/control"},
	{"internal/history", "internal/fix", "internal/monitor", "internal/preflight"},
	{"consumer", "internal/statuspage"},
	{"internal/demo", "internal/telemetry"},
	{"internal/cli"},
	{"cmd/colid", "cmd/colid-iceberg"},
}

// What a package must not depend on, however indirectly.
var strangers = map[string][]string{
	"resolver":           {"avro", "franz-go", "net/http", "yaml"},
	"avroid":             {"franz-go", "net/http", "hamba", "goavro"},
	"internal/catalog":   {"avro"},
	"internal/projector": {"cobra", "hamba", "goavro"},
	"consumer":           {"cobra", "progressbar", "goavro", "kfake"},
	"cmd/colid":          {"goavro", "testcontainers", "toxiproxy", module + "test/", module + "internal/testkit"},
}

// These double the time of a build, so only colid-iceberg has them.
var (
	heavyLibraries = []string{"apache/iceberg-go", "apache/arrow-go", "aws/aws-sdk-go", "gocloud.dev"}
	mayBeHeavy     = []string{"sinks/iceberg", "cmd/colid-iceberg"}
)

// dependencies lists those of each package outside test/.
func dependencies(t *testing.T) map[string][]string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	all := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		if pkg := strings.TrimPrefix(words[0], module); pkg != "test" && !strings.HasPrefix(pkg, "test/") {
			all[pkg] = words[1:]
		}
	}
	return all
}

func TestImportsRunOneWay(t *testing.T) {
	all := dependencies(t)
	for _, listed := range slices.Concat(layers...) {
		if _, exists := all[listed]; !exists {
			t.Errorf("%s is in a layer, and is no package", listed)
		}
	}
	for pkg, dependencies := range all {
		layer := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, pkg) })
		if layer < 0 {
			t.Errorf("%s is in no layer", pkg)
			continue
		}
		for _, dependency := range dependencies {
			if slices.Contains(slices.Concat(layers[layer:]...), strings.TrimPrefix(dependency, module)) {
				t.Errorf("%s depends on %s, which is not in an earlier layer", pkg, dependency)
			}
			for _, stranger := range strangers[pkg] {
				if strings.Contains(dependency, stranger) {
					t.Errorf("%s depends on %s", pkg, dependency)
				}
			}
		}
	}
}

func TestOnlyTheIcebergSinkCompilesItsLibraries(t *testing.T) {
	for pkg, dependencies := range dependencies(t) {
		for _, library := range heavyLibraries {
			compiles := slices.ContainsFunc(dependencies, func(dependency string) bool { return strings.Contains(dependency, library) })
			if compiles != slices.Contains(mayBeHeavy, pkg) {
				t.Errorf("%s depends on %s: %t", pkg, library, compiles)
			}
		}
	}
}
