package outcome

import "github.com/colid/colid/resolver"

// Blocked returns a hold or a refusal whose fixes are advice in words, with no command.
func Blocked(code, message string, advice ...string) error {
	f := resolver.Finding{Code: code, Message: message}
	for _, note := range advice {
		f.Fixes = append(f.Fixes, resolver.Fix{Note: note})
	}
	return &resolver.BlockedError{Finding: f}
}
