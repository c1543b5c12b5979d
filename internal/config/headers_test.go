package config

import (
	"strings"
	"testing"
)

func TestSinksNeedTheSourceHeaders(t *testing.T) {
	const omitting = "name: shop\nkafka: {brokers: ['localhost:9092'], source_headers: omit}\nregistry: {url: 'http://localhost:8081'}\ntopics: [orders]\n"
	if !mustLoad(t, omitting).Kafka.OmitsSourceHeaders() || mustLoad(t, head).Kafka.OmitsSourceHeaders() {
		t.Error("the headers must be left out if the file says so, and only then")
	}
	_, err := loadFiles(t, omitting+"sinks: {copy: {postgres_url: 'postgres://localhost/copy'}}\n")
	if want := "colid.yaml:2: kafka.source_headers: sinks need"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}
