package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/colid/colid/resolver"
)

// PrintFinding writes a finding with its fixes.
func PrintFinding(w io.Writer, f resolver.Finding) {
	fmt.Fprintf(w, "%s: %s\n", f.Code, f.Message)
	PrintFixes(w, f.Fixes)
}

// PrintFixes writes each note as a comment, which YAML and a shell both take, so that a fix can be pasted whole.
func PrintFixes(w io.Writer, fixes []resolver.Fix) {
	for _, fix := range fixes {
		fmt.Fprintf(w, "\n# %s\n", fix.Note)
		switch {
		case fix.Manifest != "" && fix.Config == "": // there is no topic, as with files, so no command could run
			fmt.Fprint(w, fix.Manifest)
		case fix.Command != "":
			fmt.Fprintln(w, fix.Command)
		default:
			fmt.Fprint(w, fix.Config)
		}
	}
	if len(fixes) > 0 {
		fmt.Fprintln(w)
	}
}

// Roughly writes a length of time in at most two units.
func Roughly(d time.Duration) string {
	switch seconds := int64(max(d, 0).Seconds()); {
	case d >= 24*time.Hour:
		return fmt.Sprintf("%dd%dh", seconds/86400, seconds/3600%24)
	case d >= time.Hour:
		return fmt.Sprintf("%dh%dm", seconds/3600, seconds/60%60)
	default:
		return (time.Duration(seconds) * time.Second).String()
	}
}
