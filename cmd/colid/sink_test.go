package main

import (
	"strings"
	"testing"
)

func TestASinkThatCannotStartSaysWhyAndKeepsItsPassword(t *testing.T) {
	c := startWithOrders(t)
	expectRun(t, 1, "sink", "as in colid sink copy")
	expectRun(t, 1, "sink copy", "has no sinks: add sinks: {copy:")
	c.Configure("", `sinks: {copy: {postgres_url: "postgres://me:secret@host:port/shop"}}`)
	expectRun(t, 1, "sink lake", "has no sink named lake, only copy")
	for _, line := range []string{"sink copy", "check"} {
		if said := expectRun(t, 1, line, "sinks.copy.postgres_url in colid.yaml is not a connection string"); strings.Contains(said, "secret") {
			t.Errorf("colid %s quotes the password:\n%s", line, said)
		}
	}
	c.Configure("", `sinks: {copy: {postgres_url: "dbname=shop", topics: "("}}`)
	expectRun(t, 1, "check --offline", "sinks.copy.topics")
}

func TestAnIcebergSinkSaysHowToInstallItsProgram(t *testing.T) {
	c := startWithOrders(t)
	t.Setenv("PATH", t.TempDir())
	c.Configure("", `sinks: {lake: {iceberg: {warehouse: lake}}}`)
	for _, line := range []string{"sink lake", "check"} {
		expectRun(t, 1, line, "go install ./cmd/colid-iceberg")
	}
	expectRun(t, 0, "check --offline")
}

func TestAWrongIcebergSinkIsRefused(t *testing.T) {
	c := startWithOrders(t)
	for keys, want := range map[string]string{
		`iceberg: {}`:                                             "warehouse is missing",
		`iceberg: {warehouse: "s3://b/lake"}`:                     "need a catalog",
		`iceberg: {uri: "", warehouse: lake}`:                     "the URI is empty",
		`iceberg: {uri: "postgresql://db", warehouse: "gs://b"}`:  "a directory or to s3://",
		`iceberg: {uri: "thrift://me:secret@hive"}`:               "three catalogs",
		`iceberg: {type: glue}`:                                   "three catalogs",
		`iceberg: {uri: "http://catalog", token: {file: absent}}`: "cannot be read",
		`iceberg: {warehouse: lake}, postgres_url: "dbname=shop"`: "not both",
		`postgres_url: "dbname=shop", commit_interval: 1s`:        "are for Iceberg",
	} {
		c.Configure("", "sinks: {lake: {"+keys+"}}")
		if said := expectRun(t, 1, "check --offline", want); strings.Contains(said, "me:secret") {
			t.Errorf("%s: the password is quoted:\n%s", keys, said)
		}
	}
}
