//go:build integration

package security

import (
	"context"
	"crypto/tls"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/colid/colid/internal/embedded"
	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/test/internal/harness"
)

const orders = "shop.public.orders"

// A site is a Kafka that denies what no ACL allows. By any login, colid is User:colid there.
type site struct {
	*harness.Kafka
	registry *embedded.Registry
	// dir has the certificates and the config.
	dir                  string
	serverTLS            *tls.Config
	saslPort, mutualPort int
}

func startSite(t *testing.T) *site {
	t.Helper()
	s := &site{dir: t.TempDir(), saslPort: must(harness.FreePort()), mutualPort: must(harness.FreePort())}
	s.serverTLS = issueCertificates(t, s.dir)
	pem := func(name string) string { return string(must(os.ReadFile(filepath.Join(s.dir, name)))) }
	const login, module = "listener.name.login.", "org.apache.kafka.common.security."
	var err error
	s.Kafka, err = harness.StartKafka(t.Context(), harness.KafkaOptions{
		Listeners: []harness.Listener{{Name: "LOGIN", Protocol: "SASL_SSL", Port: s.saslPort}, {Name: "MUTUAL", Protocol: "SSL", Port: s.mutualPort}},
		FormatArguments: []string{
			"--add-scram", "SCRAM-SHA-512=[name=colid,password=" + secret + "]", "--add-scram", "SCRAM-SHA-256=[name=colid,password=" + secret + "]",
		},
		Properties: map[string]string{
			"authorizer.class.name":                "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":                          "User:ANONYMOUS",
			"auto.create.topics.enable":            "false",
			"ssl.keystore.type":                    "PEM",
			"ssl.keystore.key":                     pem("server.key"),
			"ssl.keystore.certificate.chain":       pem("server.pem"),
			"ssl.truststore.type":                  "PEM",
			"ssl.truststore.certificates":          pem("ca.pem"),
			"ssl.principal.mapping.rules":          "RULE:^CN=client$/colid/,DEFAULT",
			"listener.name.mutual.ssl.client.auth": "required",

			login + "sasl.enabled.mechanisms":        "SCRAM-SHA-512,SCRAM-SHA-256,PLAIN,OAUTHBEARER",
			login + "scram-sha-512.sasl.jaas.config": module + "scram.ScramLoginModule required;",
			login + "scram-sha-256.sasl.jaas.config": module + "scram.ScramLoginModule required;",
			login + "plain.sasl.jaas.config":         module + `plain.PlainLoginModule required user_colid="` + secret + `";`,
			login + "oauthbearer.sasl.jaas.config":   module + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		},
	})
	harness.Require(t, err)
	t.Cleanup(s.Close)
	s.registry = must(embedded.StartRegistry(0))
	t.Cleanup(s.registry.Close)
	harness.Require(t, errors.Join(s.CreateTopic(t.Context(), orders, 1, nil), s.CreateTopic(t.Context(), "payroll.public.wages", 1, nil),
		s.registry.SetCompat(orders+"-key", sr.CompatNone), s.registry.SetCompat(orders+"-value", sr.CompatNone)))
	return s
}

func (s *site) insert(t *testing.T, partition int32, shape *testkit.Shape, values ...any) {
	t.Helper()
	frame := func(suffix, schema string, body []byte) []byte {
		id, _, err := s.registry.RegisterSchema(orders+suffix, sr.Schema{Schema: schema})
		harness.Require(t, err)
		return testkit.Frame(id, body)
	}
	row := shape.Row(values...)
	key, value := frame("-key", shape.Key, shape.EncodeKey(row)), frame("-value", shape.Envelope, shape.EncodeEnvelope("c", nil, row, time.Now()))
	testkit.Eventually(t, "the producer knows the partition", func() bool {
		err := s.Client.ProduceSync(t.Context(), &kgo.Record{Topic: orders, Partition: partition, Key: key, Value: value}).FirstErr()
		if err != nil {
			t.Log(err)
			s.Client.ForceMetadataRefresh()
		}
		return err == nil
	})
}

// colid runs a command line, and returns what it has printed, which must not be a password.
func (s *site) colid(t *testing.T, status int, line string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	result, err := harness.RunColid(ctx, s.dir, strings.Fields(line)...)
	out := result.Stdout + result.Stderr
	if err != nil || result.Status != status || strings.Contains(out, secret) {
		t.Fatalf("colid %s: status %d, want %d and no secret: %v\n%s", line, result.Status, status, err, out)
	}
	return out
}

type acl struct{ resource, name, pattern, operation, purpose string }

// documentedACLs reads the table in the manual.
func documentedACLs() (acls []acl) {
	rows := regexp.MustCompile("(?m)^\\| (\\S+) \\| `(.+?)` \\| (literal|prefixed) \\| (.+?) \\| (.+) \\|$")
	for _, row := range rows.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
		for operation := range strings.SplitSeq(row[4], ", ") {
			acls = append(acls, acl{row[1], row[2], row[3], operation, row[5]})
		}
	}
	return acls
}

// allow grants or revokes a permission, and waits until the broker knows.
func (s *site) allow(t *testing.T, a acl, allowed bool) {
	t.Helper()
	b := kadm.NewACLs().Allow("User:colid").AllowHosts("*").
		ResourcePatternType(must(kmsg.ParseACLResourcePatternType(a.pattern))).Operations(must(kmsg.ParseACLOperation(a.operation)))
	map[string]func(...string) *kadm.ACLBuilder{"topic": b.Topics, "group": b.Groups, "transactional-id": b.TransactionalIDs}[a.resource](a.name)
	if allowed {
		must(s.Admin.CreateACLs(t.Context(), b))
	} else {
		must(s.Admin.DeleteACLs(t.Context(), b))
	}
	testkit.Eventually(t, "the broker has the change", func() bool {
		return len(must(s.Admin.DescribeACLs(t.Context(), b))[0].Described) > 0 == allowed
	})
}
