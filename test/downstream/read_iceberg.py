"""Puts Parquet files that have names and no IDs into an Iceberg table, across a rename, and prints what it reads back.

The directory has records.json, and colid's description of the table before and after the changes.
"""

import json
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.table.update import AddSchemaUpdate, SetCurrentSchemaUpdate, SetPropertiesUpdate
from pyiceberg.typedef import Record
from read_avro import read

COLUMNS = {
    "id": pa.int32(),
    "client_id": pa.int64(),
    "customer_id": pa.int64(),
    "amount": pa.decimal128(10, 2),
    "tags": pa.list_(pa.string()),
    "channel": pa.string(),
}


def describe(table: Table, description: Path) -> Table:
    """Gives a table the schema and the mapping of `colid catalog show --format iceberg`."""
    described = json.loads(description.read_text())
    schema = Schema.model_validate(described["schema"] | {"schema-id": max(table.schemas()) + 1})
    mapping = SetPropertiesUpdate(updates={"schema.name-mapping.default": json.dumps(described["name-mapping"])})
    table.catalog.commit_table(table, (), (AddSchemaUpdate(schema=schema), SetCurrentSchemaUpdate(schema_id=-1), mapping))
    return table.refresh()


def add(table: Table, record: dict[str, str], path: Path) -> None:
    row = read(record, record["schema"])
    schema = pa.schema([(name, type_) for name, type_ in COLUMNS.items() if name in row])
    pq.write_table(pa.Table.from_pylist([row], schema), path)
    # add_files would check the names against the schema, and not against the mapping.
    file = DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=path.as_uri(),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=1,
        file_size_in_bytes=path.stat().st_size,
    )
    file.spec_id = table.spec().spec_id
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
        append.append_data_file(file)


directory = Path(sys.argv[1])
records = json.loads((directory / "records.json").read_text())
catalog = SqlCatalog("test", uri=f"sqlite:///{directory}/catalog.db", warehouse=directory.as_uri())
catalog.create_namespace("shop")
table = catalog.create_table("shop.orders", Schema())  # creating it with columns would renumber them
add(describe(table, directory / "before.json"), records[0], directory / "before.parquet")
table = describe(table, directory / "after.json")
add(table, records[1], directory / "late.parquet")
add(table, records[-1], directory / "after.parquet")

print(*(f"{field.field_id}:{field.name}:{field.field_type}" for field in table.schema().fields), sep="\n")
for row in sorted(table.scan().to_arrow().to_pylist(), key=lambda row: row["id"]):
    print(*(row[name] for name in COLUMNS if name != "client_id"))
