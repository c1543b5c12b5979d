// Package config reads colid.yaml and dpone manifests. Every error names the file, the line and the key.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Config is a loaded colid.yaml.
type Config struct {
	Path           string        `yaml:"-"`
	Name           string        `yaml:"name" doc:"Names the consumer group, the transactional IDs and the catalog topic."`
	Kafka          Kafka         `yaml:"kafka" doc:"How to reach the brokers."`
	Registry       Registry      `yaml:"registry" doc:"How to reach the schema registry."`
	Topics         []string      `yaml:"topics" doc:"The source topics."`
	TopicPattern   string        `yaml:"topic_pattern" doc:"A regular expression for whole names of source topics."`
	Start          string        `yaml:"start" enum:"earliest,latest" doc:"Where a new group begins. Default: earliest."`
	CommitInterval time.Duration `yaml:"commit_interval" doc:"How often a transaction is committed. Default: 100ms."`
	HTTP           HTTP          `yaml:"http" doc:"Where a worker serves metrics, probes and its status page."`

	Sources map[string]Source `yaml:"sources" doc:"Databases that prove their renames, by Debezium's topic.prefix."`
	Sinks   map[string]Sink   `yaml:"sinks" doc:"Copies that colid sink keeps, by name."`

	// Defaults and Tables are checked here, and merged by Load.
	Defaults tableFile            `yaml:"defaults" doc:"Settings for every table. A table's own keys win, one by one."`
	Tables   map[string]tableFile `yaml:"tables" doc:"Settings by source topic."`

	// Unenforced names, as "file: key", what the manifests ask of dpone that a stream does not do.
	Unenforced []string `yaml:"-"`

	pattern  *regexp.Regexp
	defaults Table
	tables   map[string]Table

	// The blocks are as written, with their manifests. lineages has the topics that continues joins.
	defaultsBlock *tree
	blocks        map[string]*tree
	lineages      map[string][]string
}

// Kafka says how to reach the brokers.
type Kafka struct {
	Brokers            []string      `yaml:"brokers" doc:"Bootstrap addresses, each host:port."`
	Compression        string        `yaml:"compression" enum:"snappy,lz4,zstd,gzip,none" doc:"For output records. Default: snappy."`
	SourceHeaders      string        `yaml:"source_headers" enum:"add,omit" doc:"Whether output records get the three colid.source headers, which sinks need. Default: add."`
	SessionTimeout     time.Duration `yaml:"session_timeout" doc:"How long a dead worker keeps its partitions. Default: 15s."`
	TransactionTimeout time.Duration `yaml:"transaction_timeout" doc:"How long a dead worker's transaction can keep readers waiting. Default: 20s."`
	TLS                *TLS          `yaml:"tls" short:"enabled" doc:"true, or a block of certificates."`
	SASL               *SASL         `yaml:"sasl" doc:"How to log in."`
}

// OmitsSourceHeaders reports whether output records go without the headers that say where they came from.
func (k *Kafka) OmitsSourceHeaders() bool { return k.SourceHeaders == "omit" }

// Registry says how to reach the schema registry.
type Registry struct {
	URL string `yaml:"url" doc:"The base URL of Confluent's API."`
	TLS *TLS   `yaml:"tls" short:"enabled" doc:"Certificates for an https URL."`
	Credentials
}

// HTTP says where a worker serves its metrics, probes and status page.
type HTTP struct {
	// Listen is host:port, or "off". Empty means the default, on loopback.
	Listen string `yaml:"listen" doc:"host:port, or off. Default: 127.0.0.1:9464."`
}

var legalTopic = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

// LegalTopic reports whether Kafka accepts a topic of this name.
func LegalTopic(name string) bool { return legalTopic.MatchString(name) && name != "." && name != ".." }

// Load reads a config file and the manifests that it names. It touches nothing else.
func Load(path string) (*Config, error) {
	root, err := readTree(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; name the config with --config, or write one with colid init", err)
	} else if err != nil {
		return nil, err
	}
	return load(path, root)
}

// Parse is Load for a file that is not yet written.
func Parse(path, text string) (*Config, error) {
	root, err := parseTree(path, []byte(text))
	if err != nil {
		return nil, err
	}
	return load(path, root)
}

func load(path string, root *tree) (*Config, error) {
	for _, block := range []string{"kafka", "registry", "http", "sources", "sinks"} {
		if err := root.get(block).expandEnvironment(); err != nil {
			return nil, err
		}
	}
	c := &Config{Path: path, tables: map[string]Table{}, blocks: map[string]*tree{}, lineages: map[string][]string{}}
	if err := decode(root, c); err != nil {
		return nil, err
	}
	c.CommitInterval = cmp.Or(c.CommitInterval, 100*time.Millisecond)
	c.Kafka.SessionTimeout = cmp.Or(c.Kafka.SessionTimeout, 15*time.Second)
	c.Kafka.TransactionTimeout = cmp.Or(c.Kafka.TransactionTimeout, 20*time.Second)
	// Other clients take brokers as one text with commas, and so that is what an environment has.
	c.Kafka.Brokers = strings.Fields(strings.ReplaceAll(strings.Join(c.Kafka.Brokers, " "), ",", " "))
	if err := c.check(root); err != nil {
		return nil, err
	}
	if err := cmp.Or(c.checkSources(root), c.checkSinks(root)); err != nil {
		return nil, err
	}
	if err := c.settleSecurity(root); err != nil {
		return nil, err
	}
	return c, c.loadTables(root)
}

func (c *Config) check(root *tree) error {
	switch {
	case c.Name == "":
		return root.near("name").errorf("name is missing: it names the consumer group and the catalog topic")
	case !LegalTopic(c.Name) || len(c.Name) > 100:
		return root.near("name").errorf("use up to 100 letters, digits, dots, dashes and underscores")
	case len(c.Kafka.Brokers) == 0:
		return root.near("kafka", "brokers").errorf(`kafka.brokers is missing: write kafka: {brokers: ["host:9092"]}`)
	case len(c.Topics) == 0 && c.TopicPattern == "":
		return root.near("topics").errorf("there is nothing to read: list the source topics under topics, or give a topic_pattern")
	case c.CommitInterval > c.Kafka.TransactionTimeout/2:
		return root.near("commit_interval").errorf("commit_interval must be at most half of kafka.transaction_timeout, which is %s", c.Kafka.TransactionTimeout)
	case c.Kafka.OmitsSourceHeaders() && len(c.Sinks) > 0:
		return root.near("kafka", "source_headers").errorf("sinks need these headers to order rows and to follow a replay: remove this key, or the sinks")
	}
	for _, broker := range c.Kafka.Brokers {
		if !isHostPort(broker) {
			return root.near("kafka", "brokers").errorf("write each broker as host:port, in a list")
		}
	}
	if c.Registry.URL != "" && !isWebURL(c.Registry.URL) {
		return root.near("registry", "url").errorf("write a URL that starts with http:// or https://, with any login under username and password")
	}
	if listen := c.HTTP.Listen; listen != "" && listen != "off" && !isHostPort(listen) {
		return root.near("http", "listen").errorf(`write host:port, ":port" for every interface, or off`)
	}
	for _, topic := range c.Topics {
		if !LegalTopic(topic) {
			return root.near("topics").errorf("%q is not a topic's name; for a regular expression use topic_pattern", topic)
		}
	}
	if c.TopicPattern != "" {
		if _, err := regexp.Compile(c.TopicPattern); err != nil {
			return root.near("topic_pattern").errorf("%v", err)
		}
		c.pattern = regexp.MustCompile("^(?:" + c.TopicPattern + ")$")
	}
	return nil
}

func isHostPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil && !strings.ContainsAny(address, "/@")
}

func (c *Config) loadTables(root *tree) error {
	dir := filepath.Dir(c.Path)
	defaults, err := c.withManifest(root.get("defaults"), dir)
	if err != nil {
		return err
	}
	if c.defaults, err = decodeTable(defaults); err != nil {
		return err
	}
	if err := c.checkContinues(root); err != nil {
		return err
	}
	c.defaultsBlock = defaults
	blocks := root.get("tables")
	for _, topic := range blocks.names() {
		block := blocks.get(topic)
		if !c.Lists(topic) && (c.pattern == nil || !c.pattern.MatchString(topic)) {
			return block.errorf("this topic is not among topics, nor does topic_pattern match it%s", didYouMean(topic, c.Topics))
		}
		own, err := c.withManifest(block, dir)
		if err != nil {
			return err
		}
		c.blocks[topic] = own
		if c.tables[topic], err = decodeTable(overlay(defaults, own)); err != nil {
			return err
		}
	}
	if err := c.joinLineages(root); err != nil {
		return err
	}
	if c.pattern != nil && !strings.Contains(c.defaults.OutputTopic, topicField) {
		return root.near("defaults", "output_topic").errorf("with a topic_pattern it needs %s, since tables cannot share an output", topicField)
	}
	return c.checkTopics(root)
}

// checkTopics keeps each table's output apart from every source and from every other table's output.
func (c *Config) checkTopics(root *tree) error {
	sources := slices.Concat(c.Topics, root.get("tables").names())
	owners := map[string]string{}
	for _, topic := range sources {
		t := c.Table(topic)
		for key, name := range map[string]string{"output_topic": t.OutputTopic, "dead_letter_topic": t.DeadLetterTopic} {
			at := root.near("tables", topic, key)
			if at.key != key {
				at = root.near("defaults", key)
			}
			switch owner, taken := owners[name]; {
			case !LegalTopic(name):
				return at.errorf("%q is not a legal name for a topic", name)
			case slices.Contains(sources, name):
				return at.errorf("%s is a source topic, and colid would read its own output", name)
			case taken && owner != topic && (c.IsNewTable(owner) || !slices.Contains(c.Lineage(topic), owner)), t.OutputTopic == t.DeadLetterTopic:
				return at.errorf("%s is already the output of %s, and an output holds one table's records only", name, cmp.Or(owner, topic))
			}
		}
		owners[t.OutputTopic] = topic
		if t.Format != "json" && c.Registry.URL == "" {
			return root.near("registry").errorf(`registry.url is missing: write registry: {url: "http://host:8081"}`)
		}
	}
	return nil
}

// Lists reports whether topics names this one.
func (c *Config) Lists(topic string) bool { return slices.Contains(c.Topics, topic) }

// Reads reports whether a topic is a source: listed, or matched by the pattern and not colid's own by its name.
func (c *Config) Reads(topic string) bool {
	if _, configured := c.tables[topic]; configured || c.Lists(topic) {
		return true
	}
	if c.pattern == nil || !c.pattern.MatchString(topic) || strings.HasPrefix(topic, "_colid.") {
		return false
	}
	for _, template := range []string{c.defaults.OutputTopic, c.defaults.DeadLetterTopic} {
		before, after, templated := strings.Cut(template, topicField)
		if topic == template || templated && strings.HasPrefix(topic, before) && strings.HasSuffix(topic, after) {
			return false
		}
	}
	for source := range c.tables {
		if t := c.Table(source); topic == t.OutputTopic || topic == t.DeadLetterTopic {
			return false
		}
	}
	return true
}

// Table returns the file's settings for a source topic.
func (c *Config) Table(topic string) Table {
	t, found := c.tables[topic]
	if !found {
		t = c.defaults
	}
	return t.in(topic)
}

// CatalogTopic names the topic that holds the catalog.
func (c *Config) CatalogTopic() string { return fmt.Sprintf("_colid.%s.catalog", c.Name) }
