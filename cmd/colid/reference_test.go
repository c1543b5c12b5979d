package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/config"
)

func manualPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

var inBackticks = regexp.MustCompile("`([^`]+)`")

func quotedIn(text string) (words []string) {
	for _, match := range inBackticks.FindAllStringSubmatch(text, -1) {
		words = append(words, match[1])
	}
	return words
}

// referenceRows maps each word in the first cells of a page's tables to its row's second cell.
// A word in backticks in a heading is the prefix of those below it.
func referenceRows(page string) map[string]string {
	rows, prefix := map[string]string{}, ""
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, "#") {
			prefix = strings.Join(append(quotedIn(line), ""), ".")
		}
		if cells := strings.Split(line, " | "); strings.HasPrefix(line, "| `") {
			for _, word := range quotedIn(cells[0]) {
				rows[prefix+word] = cells[1]
			}
		}
	}
	return rows
}

// configKeys maps each key of the config file to its enum tag, and lists the blocks that need no row of their own.
func configKeys(t reflect.Type, prefix string, keys map[string]string, blocks map[string]bool) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		configKeys(t.Elem(), prefix, keys, blocks)
	case reflect.Map:
		if t.Elem() != reflect.TypeFor[config.Secret]() { // such names are not colid's keys
			configKeys(t.Elem(), prefix+"<name>.", keys, blocks)
		}
	case reflect.Struct:
		for _, f := range reflect.VisibleFields(t) {
			if name := f.Tag.Get("yaml"); name != "" && name != "-" {
				keys[prefix+name] = f.Tag.Get("enum")
				if prefix+name != "defaults" {
					blocks[prefix+name] = f.Type.Kind() == reflect.Struct
					configKeys(f.Type, prefix+name+".", keys, blocks)
				}
			}
		}
	}
}

func TestEveryKeyIsInTheReference(t *testing.T) {
	page := manualPage(t, "configuration.md")
	rows, keys, blocks := referenceRows(page), map[string]string{}, map[string]bool{}
	configKeys(reflect.TypeFor[config.Config](), "", keys, blocks)
	forSecurity := regexp.MustCompile(`^(kafka|registry)\.(tls|sasl|username|password|token|oauth)\b`)
	for key, enum := range keys {
		values, listed := rows[key]
		switch {
		case blocks[key], forSecurity.MatchString(key):
		case !listed:
			t.Errorf("docs/configuration.md lacks %s", key)
		case enum != "" && values != "as in dpone" && strings.Join(quotedIn(values), ",") != enum:
			t.Errorf("docs/configuration.md gives %s the values %s, and it has %s", key, values, enum)
		}
	}
	for key := range rows {
		if _, exists := keys[key]; !exists {
			t.Errorf("docs/configuration.md has %s, which is no key", key)
		}
	}

	path := filepath.Join(t.TempDir(), "colid.yaml")
	if err := os.WriteFile(path, []byte(fencedBlock.FindStringSubmatch(page)[2]), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	for key, value := range map[string]string{
		"commit_interval": c.CommitInterval.String(), "kafka.session_timeout": c.Kafka.SessionTimeout.String(),
		"kafka.transaction_timeout":  c.Kafka.TransactionTimeout.String(),
		"tables.<name>.output_topic": c.Table("{topic}").OutputTopic, "tables.<name>.dead_letter_topic": c.Table("{topic}").DeadLetterTopic,
	} {
		if rows[key] != "`"+value+"`" {
			t.Errorf("docs/configuration.md gives %s the default %s, and it is %s", key, rows[key], value)
		}
	}
}

func TestEveryCodeIsInTheReference(t *testing.T) {
	rows, inSource := referenceRows(manualPage(t, "codes.md")), map[string]bool{}
	keys := map[string]string{}
	configKeys(reflect.TypeFor[config.Config](), "", keys, map[string]bool{})
	code := regexp.MustCompile(`"((?:schema_identity|schema_evolution|schema_contract|record|stream|registry|replay|config|catalog|migration|source|sink|fix)\.[a-z_]+)[":]`)
	root := os.DirFS("../..")
	for _, dir := range []string{"avroid", "cmd", "consumer", "internal", "resolver", "sinks"} {
		err := fs.WalkDir(root, dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			text, err := fs.ReadFile(root, path)
			for _, match := range code.FindAllStringSubmatch(string(text), -1) {
				_, isKey := keys[match[1]]
				_, isTableKey := keys["tables.<name>."+match[1]]
				isFile := slices.Contains([]string{".json", ".yaml"}, filepath.Ext(match[1]))
				if inSource[match[1]] = true; rows[match[1]] == "" && !isKey && !isTableKey && !isFile {
					t.Errorf("docs/codes.md lacks %s, from %s", match[1], path)
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for listed := range rows {
		if !inSource[listed] {
			t.Errorf("docs/codes.md has %s, which nothing raises", listed)
		}
	}
}

func TestEveryCommandIsInTheReference(t *testing.T) {
	rows := referenceRows(manualPage(t, "commands.md"))
	var walk func(cmd *cobra.Command)
	walk = func(cmd *cobra.Command) {
		name := strings.TrimPrefix(cmd.CommandPath(), "colid ")
		if _, listed := rows[name]; !listed && !cmd.HasSubCommands() && !cmd.Hidden {
			t.Errorf("docs/commands.md lacks %s", name)
		}
		for _, inner := range cmd.Commands() {
			walk(inner)
		}
	}
	walk(newRootCommand())
}
