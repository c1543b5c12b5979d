//go:build integration

package mirror_test

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/colid/colid/test/internal/harness"
)

// A peer is Debezium's JDBC sink on the source topics. Whenever a migration leaves its copy of the migrated table wrong,
// or stops it, an operator repairs the copy, so that each migration is judged alone.
type peer struct {
	*mirror
	connect *harness.Connect
	copy    database
	// repairs counts the manual steps.
	repairs int
	score
}

func (m *mirror) startPeer() *peer {
	connect, err := harness.StartJDBCSinkWorker(m.t.Context(), m.Kafka.Brokers())
	harness.Require(m.t, err)
	m.t.Cleanup(connect.Close)
	p := &peer{mirror: m, connect: connect, copy: createDatabase(m.t, m.Postgres, m.name+"_jdbc")}
	harness.Require(m.t, p.start(m.t.Context()))
	return p
}

func (p *peer) connector() string { return fmt.Sprint(p.name, "-jdbc-", p.repairs) }

func (p *peer) start(ctx context.Context) error {
	config := harness.JDBCSink(p.Registry.URL(), "", p.Postgres.Port, p.name+"_jdbc", "${source.schema}.${source.table}")
	delete(config, "topics")
	config["topics.regex"], config["truncate.enabled"] = p.topicPattern(), "true"
	config["consumer.override.metadata.max.age.ms"] = "500"
	// A tombstone names no table, and its delete has come before it.
	config["transforms"], config["transforms.drop.type"] = "drop", "org.apache.kafka.connect.transforms.Filter"
	config["transforms.drop.predicate"], config["predicates"] = "tombstone", "tombstone"
	config["predicates.tombstone.type"] = "org.apache.kafka.connect.transforms.predicates.RecordIsTombstone"
	config["flush.max.retries"] = "0"
	return p.connect.PutConnector(ctx, p.connector(), config)
}

func (p *peer) ends(ctx context.Context) (kadm.Offsets, error) {
	all, err := p.Kafka.Admin.ListEndOffsets(ctx)
	ends := all.Offsets()
	ends.DeleteFunc(func(o kadm.Offset) bool {
		return !strings.HasPrefix(o.Topic, p.name+".public.") && !strings.HasPrefix(o.Topic, p.name+".archive.")
	})
	return ends, err
}

// lastEvents returns the offset after each partition's last event. The sink never commits a tombstone that it has filtered out.
func (p *peer) lastEvents(ctx context.Context) kadm.Offsets {
	ends, err := p.ends(ctx)
	harness.Require(p.t, err)
	var last kadm.Offsets
	for topic := range ends {
		records, err := harness.ReadCommitted(ctx, p.Kafka.Brokers(), topic)
		harness.Require(p.t, err)
		for _, record := range records {
			if record.Value != nil {
				last.AddOffset(topic, record.Partition, record.Offset+1, -1)
			}
		}
	}
	return last
}

// catchUp returns why the connector has stopped, if it has.
func (p *peer) catchUp(ctx context.Context) (stopped string) {
	ends := p.lastEvents(ctx)
	err := p.connect.Await(ctx, p.connector(), func(ctx context.Context) error {
		committed, err := p.Kafka.Admin.FetchOffsets(ctx, "connect-"+p.connector())
		ends.Each(func(end kadm.Offset) {
			if committed[end.Topic][end.Partition].At < end.At {
				err = fmt.Errorf("%s is not at its end", end.Topic)
			}
		})
		return err
	})
	if err == nil {
		return ""
	}
	if !strings.Contains(err.Error(), "connector "+p.connector()+" failed") {
		p.t.Fatal(err)
	}
	causes := strings.Split(err.Error(), "Caused by: ")
	stopped, _, _ = strings.Cut(causes[len(causes)-1], "\n")
	return stopped
}

// judge compares the source's columns of one table only, so that a column left behind is not held against the peer.
func (p *peer) judge(source snapshot, table string) (verdict string) {
	ctx := p.t.Context()
	stopped := p.catchUp(ctx)
	copied, err := p.copy.snapshot(ctx)
	harness.Require(p.t, err)
	forgiveSpelling(source[table], copied[table])
	var d difference
	d.compare(table, source[table], copied[table])
	if stopped == "" {
		p.comparedCells += d.cells
	}
	if stopped == "" && d.wrong == 0 {
		p.survived++
		return "equal"
	}
	harness.Require(p.t, p.repair(ctx, source))
	if stopped != "" {
		return fmt.Sprintf("stopped: %.140s", stopped)
	}
	p.wrongCells += d.wrong
	return fmt.Sprintf("%d cells wrong, such as %s", d.wrong, d.example)
}

// forgiveSpelling accepts a value that a narrower type only prints in another way, such as 1.5 for 1.50.
func forgiveSpelling(source, copied table) {
	for key, row := range copied.rows {
		for column, got := range row {
			want := source.rows[key][column]
			wanted, wantErr := strconv.ParseFloat(want, 64)
			number, gotErr := strconv.ParseFloat(got, 64)
			single, _ := strconv.ParseFloat(got, 32)
			sameNumber := wantErr == nil && gotErr == nil && (wanted == number || wanted == single)
			if sameNumber || want == got+" 00:00:00+00" || want == `"`+got+`"` {
				row[column] = want
			}
		}
	}
}

// repair builds the copy anew from the source, which nobody writes to meanwhile, and goes on from the topics' ends.
func (p *peer) repair(ctx context.Context, source snapshot) error {
	if err := p.connect.DeleteConnector(ctx, p.connector()); err != nil {
		return err
	}
	tables, err := p.source.tables(ctx)
	if err != nil {
		return err
	}
	statements := []string{"DROP SCHEMA IF EXISTS public, archive CASCADE; CREATE SCHEMA public; CREATE SCHEMA archive"}
	for name, columns := range tables {
		var definitions []string
		for _, c := range columns {
			definitions = append(definitions, c.name+" "+c.typ+map[bool]string{true: " PRIMARY KEY"}[c.key])
		}
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s)", name, strings.Join(definitions, ", ")))
		for _, row := range source[name].rows {
			var values []string
			for _, c := range columns {
				values = append(values, strings.ReplaceAll("$$"+row[c.name]+"$$", "$$"+null+"$$", "NULL"))
			}
			statements = append(statements, fmt.Sprintf("INSERT INTO %s VALUES (%s)", name, strings.Join(values, ", ")))
		}
	}
	if _, err := p.copy.ExecContext(ctx, strings.Join(statements, ";")); err != nil {
		return err
	}
	p.repairs++
	ends, err := p.ends(ctx)
	if err := cmp.Or(err, p.Kafka.Admin.CommitAllOffsets(ctx, "connect-"+p.connector(), ends)); err != nil {
		return err
	}
	return p.start(ctx)
}
