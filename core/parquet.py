"""Reading Parquet."""

import pyarrow as pa
import pyarrow.parquet as pq


def read_parquet(content: bytes) -> pa.Table:
    """Reads on the calling thread. One of Arrow's own may let go of the bytes as Python exits, which aborts it."""
    return pq.ParquetFile(pa.BufferReader(content), pre_buffer=False).read(use_threads=False)
