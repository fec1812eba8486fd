"""Results as Arrow tables."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from armnn import TensorInfo
from armnn.graph import Array
from armnn_cli.files.labels import Labels

PATH = "path"
ERROR = "error"  # Only between a worker and the store, which lists failures apart.
_TOP = {"top_classes": pa.int64(), "top_labels": pa.string(), "top_scores": pa.float64()}
RANKING = (PATH, "top_classes", "top_labels")


class Outcome(NamedTuple):
    item: str
    results: Mapping[str, Array]
    error: str | None = None


class Columns:
    """Each output has a column of its values in row-major order, and a column of its shape."""

    def __init__(self, outputs: Mapping[str, TensorInfo], labels: Labels | None) -> None:
        self._outputs, self._labels = outputs, labels

    def table(self, outcomes: Sequence[Outcome]) -> pa.Table:
        errors = [each.error and each.error.encode(errors="backslashreplace") for each in outcomes]
        columns = {
            PATH: pa.array([each.item for each in outcomes], pa.string()),
            ERROR: pa.array(errors, pa.string()),
        }
        if self._labels:
            columns |= self._top_five(self._labels, outcomes)
        for name, info in self._outputs.items():
            arrays = [each.results.get(name, np.empty(0, info.dtype)) for each in outcomes]
            while name in columns or f"{name}.shape" in columns:
                name += "_"
            offsets = np.cumsum([0, *(array.size for array in arrays)])
            values = np.concatenate([array.ravel() for array in arrays])
            columns[name] = pa.LargeListArray.from_arrays(offsets, values)
            columns[f"{name}.shape"] = pa.array([a.shape for a in arrays], pa.list_(pa.int64()))
        return pa.table(columns)

    def _top_five(self, labels: Labels, outcomes: Sequence[Outcome]) -> dict[str, Any]:
        rankings = [
            []
            if each.error
            else [p for top in labels.best(each.results, self._outputs) for p in top]
            for each in outcomes
        ]
        return {
            name: pa.array([[best[field] for best in top] for top in rankings], pa.list_(kind))
            for field, (name, kind) in enumerate(_TOP.items())
        }
