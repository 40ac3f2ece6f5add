"""A task's file of embeddings: Parquet that DuckDB can read, laid out to be streamed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eegframe.store.schema import EMBEDDINGS

_ROW_GROUP_BYTES = 8 << 20


class EmbeddingWriter:
    """Writes vectors as they come, holding no more than a row group of them."""

    def __init__(self, path: Path, task_id: str) -> None:
        self._task_id = task_id
        self._writer = pq.ParquetWriter(
            path,
            EMBEDDINGS,
            compression="none",
            use_dictionary=False,
            write_statistics=["task_id", "segment_id"],
            write_batch_size=1 << 16,
        )
        self._held: list[pa.Table] = []

    def __enter__(self) -> Self:
        return self

    def append(self, segment_ids: Sequence[str], vectors: np.ndarray) -> None:
        """Add vectors of shape (n_segments, n_features)."""
        n_segments, n_features = vectors.shape
        step = max(1, _ROW_GROUP_BYTES // (4 * n_features))
        for first in range(0, n_segments, step):
            block = np.array(vectors[first : first + step], np.float32, order="C")  # the caller may reuse its array
            offsets = np.arange(0, block.size + 1, n_features, dtype=np.int32)
            columns = [
                pa.repeat(self._task_id, len(block)),
                pa.array(list(segment_ids[first : first + step]), pa.string()),
                pa.ListArray.from_arrays(offsets, block.ravel()),
            ]
            if sum(map(len, self._held)) + len(block) > step:
                self._flush()
            self._held.append(pa.Table.from_arrays(columns, schema=EMBEDDINGS))

    def _flush(self) -> None:
        if self._held:
            self._writer.write_table(pa.concat_tables(self._held))
            self._held = []

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._writer:
            if error_type is None:
                self._flush()


def read_vectors(path: Path, rows: np.ndarray | None = None) -> np.ndarray:
    """Return all of a file's vectors, or those at `rows`, as float32 of shape (n_rows, n_features)."""
    with pq.ParquetFile(path, pre_buffer=False, memory_map=True) as file:
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        n_features = groups[0].column(2).num_values // groups[0].num_rows if groups else 0
        rows = np.arange(file.metadata.num_rows) if rows is None else np.asarray(rows)
        if len(rows) and not 0 <= rows.min() <= rows.max() < file.metadata.num_rows:
            raise IndexError(f"{path} has {file.metadata.num_rows} vectors; rows reach {rows.min()} to {rows.max()}.")
        vectors = np.empty((len(rows), n_features), np.float32)
        first = 0
        for index, group in enumerate(groups):
            wanted = (rows >= first) & (rows < first + group.num_rows)
            if wanted.any():
                column = file.read_row_group(index, ["vector"], use_threads=False)["vector"]
                vectors[wanted] = column.chunk(0).values.to_numpy().reshape(-1, n_features)[rows[wanted] - first]
            first += group.num_rows
    return vectors
