//go:build integration

package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/colid/colid/test/internal/harness"
)

// The benchmark fails on a wrong output, so this tests the Go contenders too. Its figures mean nothing.
func TestEverySectionRuns(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark reads /proc")
	}
	chart := filepath.Join(t.TempDir(), "chart.svg")
	arguments := strings.Fields("-contenders copy,bare,headers,colid,release,telemetry,goavro -records 4000 -runs 1 -rounds 1 -topics 10 -changes 20 -window 1s")
	binary, err := harness.ColidBinary() // which saves building the release
	harness.Require(t, err)
	var quick []string
	for _, s := range sections {
		if s.name != "build" { // which takes minutes at any scale
			quick = append(quick, s.name)
		}
	}
	var report strings.Builder
	harness.Require(t, run(t.Context(), append(arguments, "-only", strings.Join(quick, ","), "-chart", chart, "-release", binary), &report))
	if got := strings.Count(report.String(), "\n### "); got != len(quick) {
		t.Errorf("the report has %d sections, want %d:\n%s", got, len(quick), &report)
	}
	svg, err := os.ReadFile(chart)
	harness.Require(t, err)
	var drawn struct {
		Titles []string `xml:"g>text"`
	}
	harness.Require(t, xml.Unmarshal(svg, &drawn))
	if len(drawn.Titles) != 7 {
		t.Errorf("the chart shows %q, want the seven contenders", drawn.Titles)
	}
}
