"""An application's migrations, which Django and Alembic carry out.

Usage: application.py postgresql|mysql PORT DATABASE

It creates the first tables, and prints the migrations as one line of JSON. Then, for each line
that it reads, it runs the next migration and prints an empty line.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

import django
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations
from django.conf import settings
from django.db import connection, migrations, models
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState
from sqlalchemy.dialects.postgresql import JSONB

DIALECT, PORT, DATABASE = sys.argv[1:]
LOGIN = {"postgresql": "postgresql+psycopg://postgres", "mysql": "mysql+pymysql://root"}
engine = sa.create_engine(f"{LOGIN[DIALECT]}@127.0.0.1:{PORT}/{DATABASE}")
settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "USER": "postgres", "HOST": "127.0.0.1", "PORT": PORT, "NAME": DATABASE}}
)
django.setup()
project = ProjectState()

AlembicStep = Callable[[Operations], object]


@dataclass
class Migration:
    tool: str
    name: str
    table: str  # the one that it changes, as it is named afterwards
    run: Callable[[], None]
    # Debezium 3.7 parses a value by the type that its column's name has now, and stops for good if that fails.
    # So no write may be on its way during such a change.
    quiet: bool = False


def by_django(name: str, table: str, *operations: Operation) -> Migration:
    def run() -> None:
        global project
        migration = migrations.Migration(name, "shop")
        migration.operations = list(operations)
        project = MigrationExecutor(connection).apply_migration(project, migration)

    return Migration("Django", name, "public.shop_" + table, run)


def by_alembic(name: str, table: str, *steps: AlembicStep) -> Migration:
    def run() -> None:
        with engine.begin() as transaction:
            for step in steps:
                step(Operations(MigrationContext.configure(transaction)))

    return Migration("Alembic", name, table, run)


def rename(table: str, old: str, new: str, mysql_type: sa.types.TypeEngine[object] | None = None, nullable: bool = True) -> AlembicStep:
    return lambda op: op.alter_column(table, old, new_column_name=new, existing_type=mysql_type, existing_nullable=nullable)


def add(table: str, column: sa.Column[object]) -> AlembicStep:
    return lambda op: op.add_column(table, column)


def drop(table: str, column: str) -> AlembicStep:
    return lambda op: op.drop_column(table, column)


def retype(table: str, column: str, to: sa.types.TypeEngine[object], using: str | None = None) -> AlembicStep:
    return lambda op: op.alter_column(table, column, type_=to, postgresql_using=using)


def sql(statement: str) -> AlembicStep:
    return lambda op: op.execute(statement)


def create_invoices(*more: sa.Column[object]) -> Migration:
    columns = [
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *more,
        *(sa.Column(name, sa.Integer) for name in ("code", "cents", "status", "rating")),
        *(sa.Column(name, sa.Text) for name in ("billing", "shipping", "label", "token", "fax", "phone")),
    ]
    return by_alembic("create invoices", "", lambda op: op.create_table("invoices", *columns))


def postgresql() -> tuple[list[Migration], list[Migration]]:
    key = ("id", models.IntegerField(primary_key=True))
    order = [
        key,
        ("client_id", models.IntegerField(null=True)),
        ("quantity", models.IntegerField()),
        ("total", models.DecimalField(max_digits=8, decimal_places=2, null=True)),
        ("name", models.CharField(max_length=40)),
        ("note", models.CharField(max_length=40, null=True)),
        ("due", models.DateField(null=True)),
        ("paid", models.BooleanField(null=True)),
        ("details", models.JSONField(null=True)),
        ("legacy", models.TextField()),
    ]
    document = [key, ("revision", models.IntegerField()), ("body", models.TextField())]
    first = [
        by_django("create", "", migrations.CreateModel("Order", order), migrations.CreateModel("Document", document)),
        create_invoices(sa.Column("weight", sa.REAL)),
    ]
    t, invoices = "invoices", "public.invoices"
    return first, [
        by_django("rename a column", "order", migrations.RenameField("order", "client_id", "customer_id")),
        by_alembic("swap two columns", invoices, rename(t, "billing", "spare"), rename(t, "shipping", "billing"), rename(t, "spare", "shipping")),
        by_django("add a column with a default", "order", migrations.AddField("order", "currency", models.CharField(max_length=40, default="EUR"))),
        by_alembic("integer to text, with USING", invoices, retype(t, "code", sa.Text(), "'C' || code")),
        by_django("rename a column of large values", "document", migrations.RenameField("document", "body", "content")),
        by_django("rename the key", "order", migrations.RenameField("order", "id", "number")),
        by_django("rename the table", "sale", migrations.RenameModel("Order", "Sale")),
        by_alembic("truncate", invoices, sql("TRUNCATE invoices")),
        by_django("widen an integer", "sale", migrations.AlterField("sale", "quantity", models.BigIntegerField())),
        by_django("add a column", "sale", migrations.AddField("sale", "reference", models.UUIDField(null=True))),
        by_django("drop a required column", "sale", migrations.RemoveField("sale", "legacy")),
        by_alembic("drop a column and rename its neighbour", invoices, drop(t, "fax"), rename(t, "phone", "mobile")),
        by_alembic("rename a column and reuse its name", invoices, rename(t, "label", "old_label"), add(t, sa.Column("label", sa.Text))),
        by_alembic(
            "retype through a temporary column",
            invoices,
            add(t, sa.Column("status_new", sa.Text)),
            sql("UPDATE invoices SET status_new = 'state ' || status"),
            drop(t, "status"),
            rename(t, "status_new", "status"),
        ),
        by_alembic(
            "retype the last column through a temporary one",
            invoices,
            add(t, sa.Column("status_new", JSONB)),
            sql("UPDATE invoices SET status_new = to_jsonb(status)"),
            drop(t, "status"),
            rename(t, "status_new", "status"),
        ),
        by_alembic("drop the last column and add it again", invoices, drop(t, "status"), add(t, sa.Column("status", JSONB))),
        by_django("more digits", "sale", migrations.AlterField("sale", "total", models.DecimalField(max_digits=12, decimal_places=2, null=True))),
        by_django("a finer scale", "sale", migrations.AlterField("sale", "total", models.DecimalField(max_digits=14, decimal_places=4, null=True))),
        by_django("varchar to text", "sale", migrations.AlterField("sale", "name", models.TextField())),
        replace(by_django("date to timestamp", "sale", migrations.AlterField("sale", "due", models.DateTimeField(null=True))), quiet=True),
        by_django("make a column required", "sale", migrations.AlterField("sale", "note", models.CharField(max_length=40, default="none"))),
        by_django("add a column with a database default", "sale", migrations.AddField("sale", "priority", models.IntegerField(db_default=5))),
        by_django(
            "move data to a new column",
            "sale",
            migrations.AddField("sale", "initial", models.TextField(null=True)),
            migrations.RunSQL("UPDATE shop_sale SET initial = left(name, 1)"),
            migrations.RemoveField("sale", "name"),
        ),
        by_django("change the keys of large values", "document", migrations.RunSQL("UPDATE shop_document SET id = -id")),
        by_django("rename the key of large values", "document", migrations.RenameField("document", "id", "document_id")),
        by_django("undo a rename", "sale", migrations.RenameField("sale", "customer_id", "client_id")),
        by_django("bring a dropped name back", "sale", migrations.AddField("sale", "legacy", models.BooleanField(null=True))),
        by_django("add an index", "sale", migrations.AddIndex("sale", models.Index(fields=["due"], name="by_due"))),
        by_django("create a table", "refund", migrations.CreateModel("Refund", [key, ("reason", models.TextField(null=True))])),
        by_alembic("rescale with USING, in one type", invoices, retype(t, "cents", sa.Integer(), "cents * 100")),
        by_alembic("real to double precision", invoices, retype(t, "weight", sa.Double())),
        by_alembic("text to uuid, with USING", invoices, retype(t, "token", sa.Uuid(), "md5(token)::uuid")),
        by_alembic("widen the key", invoices, retype(t, "id", sa.BigInteger())),
        by_alembic("add a column with a volatile default", invoices, add(t, sa.Column("salt", sa.Double, server_default=sa.text("random()")))),
        by_alembic(
            "rotate three names",
            invoices,
            rename(t, "billing", "spare"),
            rename(t, "shipping", "billing"),
            rename(t, "mobile", "shipping"),
            rename(t, "spare", "mobile"),
        ),
        by_alembic("rename the table and a column", "public.bills", rename(t, "rating", "stars"), lambda op: op.rename_table(t, "bills")),
        by_alembic("move the table to another schema", "archive.bills", sql("CREATE SCHEMA archive"), sql("ALTER TABLE bills SET SCHEMA archive")),
    ]


def mysql() -> tuple[list[Migration], list[Migration]]:
    t, invoices, text = "invoices", "shop.invoices", sa.Text()
    return [create_invoices(sa.Column("total", sa.Numeric(8, 2)), sa.Column("due", sa.Date))], [
        by_alembic("rename a column", invoices, rename(t, "label", "title", text)),
        by_alembic("swap two columns", invoices, rename(t, "billing", "spare", text), rename(t, "shipping", "billing", text), rename(t, "spare", "shipping", text)),
        by_alembic("widen an integer", invoices, retype(t, "cents", sa.BigInteger())),
        by_alembic("drop a column and rename its neighbour", invoices, drop(t, "fax"), rename(t, "phone", "mobile", text)),
        by_alembic("drop the last column and add it again", invoices, drop(t, "mobile"), add(t, sa.Column("mobile", text))),
        by_alembic("move a column", invoices, sql("ALTER TABLE invoices MODIFY token text AFTER id")),
        by_alembic("add a column with a default", invoices, add(t, sa.Column("priority", sa.Integer, nullable=False, server_default="5"))),
        by_alembic("integer to text", invoices, retype(t, "code", text)),
        by_alembic("rename the key", invoices, rename(t, "id", "number", sa.Integer(), nullable=False)),
        by_alembic("truncate", invoices, sql("TRUNCATE invoices")),
        by_alembic("rename the table", "shop.bills", lambda op: op.rename_table(t, "bills")),
    ]


def main() -> None:
    first, later = postgresql() if DIALECT == "postgresql" else mysql()
    for migration in first:
        migration.run()
    print(json.dumps([{"tool": m.tool, "name": m.name, "table": m.table, "quiet": m.quiet} for m in later]), flush=True)
    for migration, _ in zip(later, sys.stdin):
        migration.run()
        print(flush=True)


main()
