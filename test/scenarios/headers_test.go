package scenarios

import (
	"bytes"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/consumer"
)

// The coordinates of an earlier pass through colid go too, since a sink would take them for this one's.
func TestSourceHeadersCanBeLeftOut(t *testing.T) {
	s := start(t, 1, "id int key")
	s.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte("a")}, {Key: "colid.source.offset", Value: []byte("7")}}
	good := s.Insert(1)
	s.Raw(good.Key, []byte("plain text"))
	path := s.cluster.Configure(skipping)
	text, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, bytes.Replace(text, []byte("kafka: {"), []byte("kafka: {source_headers: omit, "), 1), 0o600)
	}
	if err == nil {
		err = consumer.Run(t.Context(), path, consumer.RunOptions{UntilCaughtUp: true})
	}
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, h := range s.expectRows("1:id=1")[0].Record.Headers {
		got = append(got, h.Key+"="+string(h.Value))
	}
	s.expect("the headers", got, "trace=a")
	s.expectDeadLetters("0@1 record.unframed")
}
