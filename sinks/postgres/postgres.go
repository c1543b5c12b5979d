// Package postgres is the sink that keeps a copy of the source's tables in PostgreSQL. colid sink runs it.
//
// Its own tables are in the schema _colid. Every commit first updates the table's row there, on the condition
// that it still has this worker's generation, so a stale worker changes nothing.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/resolver"
)

const ownTables = `
CREATE TABLE _colid.tables (
	id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	pipeline text NOT NULL,
	sink text NOT NULL,
	catalog_id text NOT NULL,
	generation bigint NOT NULL DEFAULT 1,
	target text UNIQUE,
	state jsonb,
	UNIQUE (pipeline, sink, catalog_id)
);
CREATE TABLE _colid.deleted_keys (
	table_id integer,
	key bytea,
	version bytea NOT NULL,
	written_at timestamptz NOT NULL DEFAULT now(),
	PRIMARY KEY (table_id, key)
);
CREATE TABLE _colid.changed_keys (
	table_id integer,
	position bytea,
	old_key bytea,
	change jsonb NOT NULL,
	written_at timestamptz NOT NULL DEFAULT now(),
	PRIMARY KEY (table_id, position)
);
CREATE INDEX ON _colid.changed_keys (old_key, table_id)`

// begin starts every transaction. The settings are local, so that they also work through a pooler.
// A lock that we wait for blocks every reader behind us, and a worker that hangs keeps its successor out.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '500ms'; SET LOCAL idle_in_transaction_session_timeout = '60s';
	SET LOCAL jit = off; SET LOCAL extra_float_digits = 3; SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC`

const firstContact = 5 * time.Second

type target struct {
	pool           *pgxpool.Pool
	pipeline, sink string
}

// Open connects to the target of a config's sink, and creates colid's own tables there.
func Open(ctx context.Context, cfg *config.Config, name string) (sink.Target, error) {
	t, err := connect(ctx, cfg, name)
	if err != nil {
		return nil, err
	}
	if err := t.transact(ctx, func(tx pgx.Tx) error { return install(ctx, tx) }); err != nil {
		t.Close()
		return nil, fmt.Errorf("creating the schema _colid in the target of the sink %s: %w", name, err)
	}
	return t, nil
}

// Check tries, and takes back, what a sink does first in its target. It returns the server's version.
func Check(ctx context.Context, cfg *config.Config, name string) (version string, err error) {
	t, err := connect(ctx, cfg, name)
	if err != nil {
		return "", err
	}
	defer t.Close()
	errUndo := errors.New("only a trial")
	err = t.transact(ctx, func(tx pgx.Tx) error {
		version = tx.Conn().PgConn().ParameterStatus("server_version")
		if encoding := tx.Conn().PgConn().ParameterStatus("server_encoding"); encoding != "UTF8" {
			return fmt.Errorf("the database has the encoding %s, and needs UTF8 to hold every text", encoding)
		}
		if err := install(ctx, tx); err != nil {
			return err
		}
		statements := "UPDATE _colid.tables SET state = state WHERE false"
		if schema := cfg.Sinks[name].Schema; schema != "" {
			if err := ensureSchema(ctx, tx, schema); err != nil {
				return err
			}
			statements += "; CREATE TABLE " + tableName(schema, sink.OwnPrefix+"trial") + " ()"
		}
		_, err := tx.Exec(ctx, statements)
		return cmp.Or(err, errUndo)
	})
	if errors.Is(err, errUndo) {
		err = nil
	}
	return version, err
}

func readSettings(url config.Secret, where string) (*pgxpool.Config, error) {
	text, err := url.Read()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", where, err)
	}
	settings, err := pgxpool.ParseConfig(text)
	if err != nil { // its text may quote the password
		return nil, fmt.Errorf("%s is not a connection string: write postgres://user:password@host:5432/database", where)
	}
	return settings, nil
}

func connect(ctx context.Context, cfg *config.Config, name string) (*target, error) {
	where := fmt.Sprintf("sinks.%s.postgres_url in %s", name, cfg.Path)
	settings, err := readSettings(cfg.Sinks[name].PostgresURL, where)
	if err != nil {
		return nil, err
	}
	settings.BeforeConnect = func(_ context.Context, next *pgx.ConnConfig) error { // the login in a file may have been rotated
		current, err := readSettings(cfg.Sinks[name].PostgresURL, where)
		if err == nil {
			next.User, next.Password = current.ConnConfig.User, current.ConnConfig.Password
		}
		return err
	}
	settings.MaxConns = sink.Writers
	settings.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec // tables change under prepared statements
	settings.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	if settings.ConnConfig.RuntimeParams["application_name"] == "" {
		settings.ConnConfig.RuntimeParams["application_name"] = "colid sink " + name
	}
	if settings.ConnConfig.ConnectTimeout == 0 {
		settings.ConnConfig.ConnectTimeout = firstContact
	}
	pool, err := pgxpool.NewWithConfig(ctx, settings)
	if err != nil {
		return nil, err
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, fmt.Errorf("cannot reach the target (%s): %w", where, err)
	}
	return &target{pool: pool, pipeline: cfg.Name, sink: name}, nil
}

func (*target) CommitInterval() time.Duration { return 0 }

func (t *target) Close() { t.pool.Close() }

func (t *target) transact(ctx context.Context, work func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, t.pool, pgx.TxOptions{BeginQuery: begin}, work)
}

func install(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, "SET LOCAL lock_timeout = '10s'; SELECT pg_advisory_xact_lock(hashtext('colid sink'))"); err != nil {
		return err
	}
	var installed bool
	err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = '_colid' AND tablename = 'tables')").Scan(&installed)
	if err != nil || installed {
		return err
	}
	if err := ensureSchema(ctx, tx, "_colid"); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, ownTables)
	return err
}

// ensureSchema looks first, since even CREATE SCHEMA IF NOT EXISTS needs the right to create one.
func ensureSchema(ctx context.Context, tx pgx.Tx, schema string) error {
	var exists bool
	err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)", shortName(schema)).Scan(&exists)
	if err != nil || exists {
		return err
	}
	_, err = tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('colid sink')); CREATE SCHEMA IF NOT EXISTS "+quote(shortName(schema)))
	return err
}

// refusals are the classes of SQLSTATE that no retry mends: data, constraints, dependent objects, grants, limits and triggers.
var refusals = []string{"0A", "22", "23", "27", "2B", "3F", "42", "44", "54", "P0"}

// classify makes the target's refusal a hold. The messages for bad data quote the value, and so are left out.
func classify(err error) error {
	refusal, found := errors.AsType[*pgconn.PgError](err)
	if !found || !slices.Contains(refusals, refusal.Code[:2]) {
		return err
	}
	message, fix := refusal.Message, "remove the cause in the target; the sink tries again by itself"
	switch {
	case strings.HasPrefix(refusal.Code, "22"), strings.HasPrefix(refusal.Code, "P0"):
		message = "a value is not valid there; the target's log has the details"
	case refusal.Code == "0A000" && refusal.Detail != "":
		message, fix = message+": "+refusal.Detail, "drop the view or rule, let the sink change the column's type, and create it again"
	case refusal.Code == "42501":
		fix = "grant the sink's login CREATE on the schema, and let it own its tables"
	}
	return sink.Blocked(sink.CodeRefused, fmt.Sprintf("the target refuses a change (SQLSTATE %s): %s", refusal.Code, message), resolver.Fix{Note: fix})
}
