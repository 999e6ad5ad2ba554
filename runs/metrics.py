"""Metrics: one row per value, in a Parquet file for each checkpoint."""

from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from echelon.core.parquet import read_parquet
from echelon.core.storage import Location

SCHEMA = pa.schema({"steps": pa.int64(), "seconds": pa.float64(), "name": pa.string(), "value": pa.float64()})


class Metric(NamedTuple):
    steps: int
    seconds: float
    name: str
    value: float


def to_parquet(rows: Iterable[Metric]) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist([row._asdict() for row in rows], SCHEMA), sink, compression="zstd")
    return sink.getvalue().to_pybytes()


def read_metrics(paths: Iterable[Location]) -> pa.Table:
    tables = (read_parquet(path.read_bytes()) for path in paths)
    return pa.concat_tables([SCHEMA.empty_table(), *tables])


def read_rows(paths: Iterable[Location]) -> list[Metric]:
    return [Metric(**row) for row in read_metrics(paths).to_pylist()]
