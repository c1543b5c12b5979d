package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/colid/colid/internal/connectjson"
)

// firstID makes keys as long as those of a large table.
const firstID = 10_000_000

var firstChange = time.Date(2025, time.June, 1, 0, 0, 0, 0, time.UTC)

// A source is a topic of Debezium updates. Each record is a function of its number, so that a check can make it again.
type source struct {
	topic      string
	partitions int32
	records    int
	width      int // columns
	versions   int // schemas
	perVersion int // records of each schema but the last
	conflictAt int // the number of a record whose two names disagree; none if zero
	// replacesLast makes each schema differ from the one before it in the name and type of its last column only.
	replacesLast bool
	// early gives the records transactions and positions that a new database has already passed.
	early bool
	// json has keys and values in Kafka Connect's JSON with schemas.
	json bool

	// Set by prepare.
	namespace string // of its schemas, which a copy under another topic shares
	keyID     int
	valueIDs  []int
	rows      [][]column
	numbers   [][]int32 // by partition and offset

	keyJSON   *connectjson.Writer
	valueJSON []*connectjson.Writer
}

// orders returns the usual source. Its first few records have the first schema, and all others need routing.
func orders(kind string, records, width int) *source {
	return &source{
		topic:      "shop.public." + kind + "_" + strconv.Itoa(records),
		partitions: 6, records: records, width: width, versions: 2, perVersion: min(100, records/10),
	}
}

// prepare registers the schemas, and finds each record's partition as Kafka's own producer would.
func (s *source) prepare(ctx context.Context, registry *sr.Client) error {
	s.namespace = s.topic
	var err error
	if s.keyID, err = register(ctx, registry, s.topic+"-key", keySchema(s.topic)); err != nil {
		return err
	}
	s.rows, s.valueIDs = make([][]column, s.versions), make([]int, s.versions)
	for version := range s.versions {
		s.rows[version] = s.columns(version)
		s.valueIDs[version], err = register(ctx, registry, s.topic+"-value", envelopeSchema(s.topic, s.rows[version]))
		if err != nil {
			return err
		}
	}
	s.numbers = make([][]int32, s.partitions)
	for number := range s.records {
		partition := s.partition(s.key(number))
		s.numbers[partition] = append(s.numbers[partition], int32(number))
	}
	if s.json {
		return s.prepareJSON()
	}
	return nil
}

func (s *source) prepareJSON() (err error) {
	s.valueJSON = make([]*connectjson.Writer, s.versions)
	for version, row := range s.rows {
		s.valueJSON[version], err = jsonWriter(envelopeSchema(s.topic, row))
		if err != nil {
			return err
		}
	}
	s.keyJSON, err = jsonWriter(keySchema(s.topic))
	return err
}

// emptyCopy returns a prepared source under another topic, with no records yet.
func (s *source) emptyCopy(topic string) *source {
	other := *s
	other.topic, other.numbers = topic, make([][]int32, s.partitions)
	return &other
}

type numbered struct {
	number int
	record *kgo.Record
}

// span makes a run of records, which may lie past the source's own.
func (s *source) span(first, length int) []numbered {
	records := make([]numbered, length)
	for i := range records {
		records[i] = numbered{first + i, s.record(first + i)}
	}
	return records
}

func (s *source) columns(version int) []column {
	if !s.replacesLast {
		return columns(s.width, version)
	}
	last := plainColumns[version%len(plainColumns)]
	last.name = passingPrefix + strconv.Itoa(version)
	return append(columns(s.width-1, 0), last)
}

func register(ctx context.Context, registry *sr.Client, subject, schema string) (int, error) {
	return registry.RegisterSchema(ctx, subject, sr.Schema{Schema: schema}, -1, -1)
}

var byKeyHash = kgo.StickyKeyPartitioner(nil).ForTopic("")

func (s *source) partition(key []byte) int32 {
	return int32(byKeyHash.Partition(&kgo.Record{Key: key}, int(s.partitions)))
}

const prefixBytes = 5

func appendPrefix(out []byte, schemaID int) []byte {
	return binary.BigEndian.AppendUint32(append(out, 0), uint32(schemaID))
}

func (s *source) key(number int) []byte {
	return appendLong(appendPrefix(make([]byte, 0, 16), s.keyID), int64(firstID+number))
}

// numberOf returns the number of the record with this key, under whichever schema ID, or -1.
func numberOf(key []byte) int {
	if bytes.HasPrefix(key, []byte("{")) {
		return jsonNumberOf(key)
	}
	_, body, err := new(sr.ConfluentHeader).DecodeID(key)
	id, length := binary.Varint(body)
	if err != nil || length != len(body) || id < firstID {
		return -1
	}
	return int(id - firstID)
}

func changeTime(number int) time.Time {
	return firstChange.Add(time.Duration(number) * time.Millisecond)
}

func (s *source) record(number int) *kgo.Record {
	r := rand.New(rand.NewPCG(uint64(number), 1))
	version := min(number/s.perVersion, s.versions-1)
	before := append(appendPrefix(make([]byte, 0, 200+22*s.width), s.valueIDs[version]), present)
	after := append(make([]byte, 0, 12*s.width), present)
	customer := 1 + r.Int64N(5_000_000)
	for i, c := range s.rows[version] {
		start := len(before)
		switch {
		case i == idColumn:
			before = appendLong(before, int64(firstID+number))
		case i == customerColumn && number%10 == 5: // from a writer that knows only the old name
			before = append(before, null)
		case i == customerColumn && number == s.conflictAt && number > 0:
			before = appendLong(append(before, present), customer+1)
		case i == clientColumn || i == customerColumn:
			before = appendLong(append(before, present), customer)
		case r.IntN(10) < c.nullIn10:
			before = append(before, null)
		default:
			before = c.write(append(before, present), r)
		}
		if c.updated {
			after = c.write(append(after, present), r)
		} else {
			after = append(after, before[start:]...)
		}
	}
	key := s.key(number)
	value := appendMetadata(append(before, after...), number, "u", s.early, r)
	partition := s.partition(key)
	if s.json {
		key, value = s.keyJSON.Append(nil, key[prefixBytes:], false), s.valueJSON[version].Append(nil, value[prefixBytes:], false)
	}
	return &kgo.Record{Topic: s.topic, Partition: partition, Key: key, Value: value, Timestamp: changeTime(number)}
}

// The branches of a union whose first is null.
const (
	null    = 0
	present = 2
)

// appendMetadata writes the fields of the envelope that follow after.
func appendMetadata(out []byte, number int, op string, early bool, r *rand.Rand) []byte {
	optional := func(values ...int64) {
		for _, value := range values {
			out = appendLong(append(out, present), value)
		}
	}
	changed := changeTime(number).Add(time.Duration(r.IntN(1000)) * time.Microsecond)
	captured := changed.Add(time.Duration(r.IntN(200_000_000)))
	tx, lsn := 700_000+int64(number/3), 9_000_000_000+int64(number)*320
	if early {
		tx, lsn = 100+int64(number/3%500), 1000+int64(number)
	}
	for _, text := range []string{"3.7.1.Final", "postgresql", "shop"} {
		out = appendString(out, text)
	}
	out = appendLong(out, changed.UnixMilli())
	out = appendString(append(out, 0), "false") // snapshot, whose null comes second
	out = appendString(out, "shop")
	out = appendString(append(out, present), `["`, strconv.FormatInt(lsn-320, 10), `","`, strconv.FormatInt(lsn, 10), `"]`)
	optional(changed.UnixMicro(), changed.UnixNano())
	out = appendString(appendString(out, "public"), "orders")
	optional(tx, lsn)
	out = append(out, null, null, null, null) // xmin, origin, origin_lsn; transaction
	out = appendString(out, op)
	optional(captured.UnixMilli(), captured.UnixMicro(), captured.UnixNano())
	return out
}

// meanBytes estimates the size of a value from a sample.
func (s *source) meanBytes() float64 {
	const sample = 500
	total := 0
	for i := range sample {
		total += len(s.record(i * s.records / sample).Value)
	}
	return float64(total) / sample
}

// A position holds, by topic and partition, the number of records that are done.
type position map[string]map[int32]int64

func endOf(sources ...*source) position {
	end := position{}
	for _, s := range sources {
		for partition, numbers := range s.numbers {
			end.set(s.topic, int32(partition), int64(len(numbers)))
		}
	}
	return end
}

func (p position) set(topic string, partition int32, records int64) {
	if p[topic] == nil {
		p[topic] = map[int32]int64{}
	}
	p[topic][partition] = records
}

func (p position) total() int {
	total := 0
	for _, partitions := range p {
		for _, records := range partitions {
			total += int(records)
		}
	}
	return total
}
