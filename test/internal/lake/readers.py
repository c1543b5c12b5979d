"""Reads Iceberg tables with DuckDB and with PyIceberg. It answers each line of JSON with one line; lake.go has both forms."""

import json
import sys
import traceback
import uuid
from functools import cache
from importlib.resources import files
from typing import NotRequired, TypedDict

import duckdb
import pyarrow as pa
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.table import StaticTable, Table


class Request(TypedDict):
    reader: str
    catalog: dict[str, str]
    namespace: str
    table: str
    snapshot: NotRequired[int]
    select: NotRequired[str]


class Cell(TypedDict):
    kind: str
    text: NotRequired[str]
    items: NotRequired[list["Cell | None"]]


def cell(value: pa.Scalar) -> Cell | None:
    """Leaves times as numbers, since Python's own types end at the year 9999."""
    if not value.is_valid:
        return None
    kind = value.type
    if isinstance(kind, pa.BaseExtensionType) or pa.types.is_fixed_size_binary(kind):
        raw = value.value if isinstance(kind, pa.BaseExtensionType) else value
        return {"kind": "text", "text": str(uuid.UUID(bytes=raw.as_py()))}
    if pa.types.is_date32(kind):
        return {"kind": "date", "text": str(value.value)}
    if pa.types.is_time64(kind) and kind.unit == "us":
        return {"kind": "time", "text": str(value.value)}
    if pa.types.is_timestamp(kind) and kind.unit == "us":
        return {"kind": "timestamptz" if kind.tz else "timestamp", "text": str(value.value)}
    if pa.types.is_floating(kind):
        return {"kind": "float" if pa.types.is_float32(kind) else "double", "text": repr(value.as_py())}
    if pa.types.is_struct(kind):
        return {"kind": "struct", "items": [cell(item) for item in value.values()]}
    if pa.types.is_nested(kind):
        return {"kind": "list", "items": [cell(item) for item in value.values]}
    plain = value.as_py()
    if isinstance(plain, bytes):
        return {"kind": "text", "text": "\\x" + plain.hex()}
    if isinstance(plain, bool):
        return {"kind": "text", "text": json.dumps(plain)}
    return {"kind": "text", "text": format(plain, "f") if pa.types.is_decimal(kind) else str(plain)}


@cache
def catalog(**properties: str) -> Catalog:
    return load_catalog(properties.pop("name"), **properties)


def directory(request: Request) -> str:
    return "/".join((request["catalog"]["warehouse"], request["namespace"], request["table"]))


def load(request: Request) -> Table:
    if "type" not in request["catalog"]:
        return StaticTable.from_metadata(directory(request), request["catalog"])
    return catalog(**request["catalog"]).load_table((request["namespace"], request["table"]))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@cache
def database() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    for name in ("httpfs", "avro", "iceberg"):
        path = files("duckdb_extension_" + name) / "extensions" / f"v{duckdb.__version__}" / f"{name}.duckdb_extension"
        connection.execute(f"LOAD {literal(str(path))}")
    connection.execute("SET TimeZone = 'UTC'")
    return connection


def query(request: Request) -> pa.Table:
    """Attaches a REST catalog. DuckDB knows no SQL catalog, so there it is given the table's metadata file."""
    properties, snapshot, connection = request["catalog"], request.get("snapshot"), database()
    if "s3.endpoint" in properties:
        connection.execute(
            f"""CREATE OR REPLACE SECRET store (TYPE s3, PROVIDER config, URL_STYLE 'path', USE_SSL false,
            ENDPOINT {literal(properties["s3.endpoint"].removeprefix("http://"))}, REGION {literal(properties["s3.region"])},
            KEY_ID {literal(properties["s3.access-key-id"])}, SECRET {literal(properties["s3.secret-access-key"])})"""
        )
    if properties.get("type") == "rest":
        connection.execute(
            f"""ATTACH IF NOT EXISTS '' AS {identifier(properties["name"])}
            (TYPE iceberg, ENDPOINT {literal(properties["uri"])}, AUTHORIZATION_TYPE 'none', ACCESS_DELEGATION_MODE 'none')"""
        )
        source = ".".join(map(identifier, (properties["name"], request["namespace"], request["table"])))
        source += f" AT (VERSION => {snapshot})" if snapshot else ""
    else:
        location = load(request).metadata_location if "type" in properties else directory(request)
        source = f"iceberg_scan({literal(location)}" + (f", snapshot_from_id => {snapshot})" if snapshot else ")")
    return connection.execute(f"SELECT {request.get('select', '*')} FROM {source}").to_arrow_table()


def read(request: Request) -> pa.Table:
    if request["reader"] == "DuckDB":
        return query(request)
    return load(request).scan(snapshot_id=request.get("snapshot")).to_arrow()


def main() -> None:
    for line in sys.stdin:
        try:
            table = read(json.loads(line))
            columns = [[cell(value) for value in column] for column in table.columns]
            print(json.dumps({"columns": table.column_names, "rows": list(zip(*columns))}), flush=True)
        except Exception:
            print(json.dumps({"error": traceback.format_exc()}), flush=True)


main()
