GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
GOVULNCHECK := golang.org/x/vuln/cmd/govulncheck@latest

# The packages with tests on real services. The longest come first, so that the others run beside them.
INTEGRATION = $(wildcard ./test/fault ./test/mirror ./test/upstream ./test/postgres) $(sort $(dir $(shell grep -rl '^//go:build integration' ./test)))

.PHONY: build test lint tools vulncheck schema services integration capture bench soak proof statements mirror

build:
	go build -o bin/ ./cmd/colid ./cmd/colid-iceberg

# Needs nothing but Go.
test:
	go test ./...

lint:
	golangci-lint run
	cd bench && golangci-lint run

tools:
	go install $(GOLANGCI_LINT)

vulncheck:
	go run $(GOVULNCHECK) ./cmd/colid

# Run this after changing a key of colid.yaml.
schema:
	go run ./cmd/colid config-schema > colid.schema.json

# Fetches the jars, servers and Python packages of the targets below, once. docs/testing.md lists what else they need.
services:
	go run ./test/internal/install $(shell find test -name pom.xml -o -name environment.yml -o -name 'requirements*.txt')

# Two packages at a time: each starts its own JVMs, and spends much of its time waiting for them.
integration: services
	go test -tags integration -p 2 -count 1 -timeout 15m $(INTEGRATION)

# Records the story of `colid demo` again from a real Debezium.
capture: services
	go run ./test/internal/capture internal/demo/records.jsonl

bench: services
	go run ./test/bench

soak: services
	go test -tags integration -v -run TestSoak -timeout 3h ./test/fault -args -soak

# Runs 200 migrations through real PostgreSQL and Debezium, and 10,000 histories through the assignment.
proof: services
	COLID_PROOF=full go test -tags integration -v -count 1 -timeout 40m ./test/proof

# Runs 200 migrations each through real MySQL and MariaDB, and counts the proven, the held and the wrong.
statements: services
	go test -tags integration -v -count 1 -timeout 1h ./test/statements -args -migrations 200

# Runs every migration of the mirror test, into PostgreSQL and Iceberg: beside Debezium's JDBC sink, again with kills, and from MySQL.
mirror: services
	go test -tags integration -v -count 1 -timeout 40m ./test/mirror -args -full
