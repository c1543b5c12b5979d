package config

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// A Secret is written in place, as ${NAME}, or as {file: path}. It prints as [secret] in every format.
type Secret struct {
	Value string `yaml:"value" json:"-" doc:"The secret itself, best written as ${NAME}."`
	File  string `yaml:"file" doc:"A file that holds the secret."`
}

// Format implements fmt.Formatter.
func (Secret) Format(f fmt.State, _ rune) { fmt.Fprint(f, "[secret]") }

// Given reports whether the config has this secret.
func (s Secret) Given() bool { return s != Secret{} }

// Read returns the secret as it is now, so that a rotated file needs no restart.
func (s Secret) Read() (string, error) {
	if s.File == "" {
		return s.Value, nil
	}
	text, err := os.ReadFile(s.File)
	if err != nil {
		return "", fmt.Errorf("the secret's file cannot be read: %w", withoutPath(err))
	}
	value := strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n")
	if value == "" {
		return "", fmt.Errorf("the file %s is empty", s.File)
	}
	return value, nil
}

// withoutPath is for a path that does not open, which may be the secret itself under the wrong key.
func withoutPath(err error) error {
	if failure, found := errors.AsType[*os.PathError](err); found {
		return failure.Err
	}
	return err
}

// TLS says whom to trust and who we are. After Load, a nil *TLS means that there is none to set up.
type TLS struct {
	Enabled    *bool  `yaml:"enabled" doc:"True unless set: the block itself turns TLS on."`
	CAFile     string `yaml:"ca_file" doc:"PEM certificates to trust in place of the system's."`
	CertFile   string `yaml:"cert_file" doc:"The client's PEM certificate, for mutual TLS."`
	KeyFile    string `yaml:"key_file" doc:"The client's PEM key, not encrypted."`
	ServerName string `yaml:"server_name" doc:"The name in the server's certificate, if it is not the host's."`
}

// Credentials are a user name and password, a token, or a way to get tokens.
type Credentials struct {
	Username string `yaml:"username" doc:"The user's name or API key."`
	Password Secret `yaml:"password" short:"value" doc:"Write ${NAME} or {file: path}."`
	Token    Secret `yaml:"token" short:"value" doc:"A bearer token. Write ${NAME} or {file: path}."`
	OAuth    *OAuth `yaml:"oauth" doc:"Get bearer tokens by OAuth 2's client credentials grant."`
}

// OAuth is a client credentials grant.
type OAuth struct {
	TokenURL     string   `yaml:"token_url" doc:"The identity provider's token endpoint."`
	ClientID     string   `yaml:"client_id" doc:"The OAuth client's ID."`
	ClientSecret Secret   `yaml:"client_secret" short:"value" doc:"Write ${NAME} or {file: path}."`
	Scopes       []string `yaml:"scopes" doc:"The scopes to ask for."`
	TLS          *TLS     `yaml:"tls" short:"enabled" doc:"Certificates for an https token_url."`
}

// SASL says how to log in to the brokers.
type SASL struct {
	Mechanism string `yaml:"mechanism" enum:"plain,scram-sha-256,scram-sha-512,oauthbearer" doc:"Required."`
	Credentials
	Extensions map[string]string `yaml:"extensions" doc:"SASL extensions for oauthbearer, such as logicalCluster."`
}

func (c *Config) settleSecurity(root *tree) error {
	dir := filepath.Dir(c.Path)
	kafka, registry := root.near("kafka"), root.near("registry")
	if kafka.get("tls") != nil && c.Kafka.TLS == nil { // a bare "tls:" must not mean plaintext
		c.Kafka.TLS = &TLS{}
	}
	if err := settleTLS(&c.Kafka.TLS, kafka, dir); err != nil {
		return err
	}
	if c.Kafka.SASL != nil {
		if err := c.Kafka.SASL.settle(kafka.get("sasl"), dir); err != nil {
			return err
		}
	}
	if err := settleHTTPS(&c.Registry.TLS, c.Registry.URL, registry, dir); err != nil {
		return err
	}
	if u, _ := url.Parse(c.Registry.URL); u.User != nil && c.Registry.Credentials != (Credentials{}) {
		return registry.near("url").errorf("the URL has a user name too: keep one of the two")
	}
	return c.Registry.settle(registry, dir)
}

func (s *SASL) settle(at *tree, dir string) error {
	switch bearer := s.Token.Given() || s.OAuth != nil; {
	case s.Mechanism == "":
		return at.errorf("mechanism is missing: write plain, scram-sha-256, scram-sha-512 or oauthbearer")
	case s.Mechanism == "oauthbearer" && !bearer:
		return at.errorf("oauthbearer needs a token or an oauth block")
	case s.Mechanism != "oauthbearer" && (s.Username == "" || bearer || s.Extensions != nil):
		return at.errorf("%s needs a username and a password, and nothing else", s.Mechanism)
	}
	return s.Credentials.settle(at, dir)
}

func (c *Credentials) settle(at *tree, dir string) error {
	switch {
	case c.Username != "" && !c.Password.Given():
		return at.near("password").errorf("the password is missing or empty; quote one that starts with #, ! or &")
	case c.Username == "" && c.Password.Given():
		return at.near("password").errorf("a password needs a username")
	case at.get("token") != nil && !c.Token.Given():
		return at.near("token").errorf("the token is empty")
	case c.Username != "" && (c.Token.Given() || c.OAuth != nil), c.Token.Given() && c.OAuth != nil:
		return at.errorf("give one of username and password, token, and oauth")
	}
	if err := errors.Join(c.Password.settle(at.near("password"), dir), c.Token.settle(at.near("token"), dir)); err != nil || c.OAuth == nil {
		return err
	}
	at = at.get("oauth")
	switch {
	case !isWebURL(c.OAuth.TokenURL):
		return at.near("token_url").errorf("token_url must start with http:// or https://")
	case c.OAuth.ClientID == "" || !c.OAuth.ClientSecret.Given():
		return at.errorf("client_id and client_secret are both needed")
	}
	return errors.Join(c.OAuth.ClientSecret.settle(at.near("client_secret"), dir), settleHTTPS(&c.OAuth.TLS, c.OAuth.TokenURL, at, dir))
}

func (s *Secret) settle(at *tree, dir string) error {
	if s.File == "" {
		return nil
	}
	if s.Value != "" {
		return at.errorf("give a value or a file, not both")
	}
	s.File = besideConfig(dir, s.File)
	if _, err := s.Read(); err != nil {
		return at.errorf("%w", err)
	}
	return nil
}

func settleHTTPS(settings **TLS, address string, parent *tree, dir string) error {
	if err := settleTLS(settings, parent, dir); err != nil {
		return err
	}
	if *settings != nil && !strings.HasPrefix(strings.ToLower(address), "https:") {
		return parent.near("tls").errorf("these settings need a URL that starts with https://")
	}
	return nil
}

func settleTLS(settings **TLS, parent *tree, dir string) error {
	t := *settings
	if t == nil || isFalse(t.Enabled) {
		*settings = nil
		return nil
	}
	if (t.CertFile == "") != (t.KeyFile == "") {
		return parent.near("tls").errorf("mutual TLS needs both cert_file and key_file")
	}
	for _, file := range []struct {
		key  string
		path *string
	}{{"ca_file", &t.CAFile}, {"cert_file", &t.CertFile}, {"key_file", &t.KeyFile}} {
		if *file.path == "" {
			continue
		}
		*file.path = besideConfig(dir, *file.path)
		if _, err := os.Stat(*file.path); err != nil {
			return parent.near("tls", file.key).errorf("%w; write the path of a PEM file, which is relative to this file", withoutPath(err))
		}
	}
	return nil
}

func besideConfig(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func isWebURL(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	// A slash, ? or # in a password ends the host early, and the rest would be printed as the address.
	return u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") && !strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")
}
