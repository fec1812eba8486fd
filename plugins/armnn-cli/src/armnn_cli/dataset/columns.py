"""Results as Arrow tables."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from armnn import TensorInfo
from armnn.graph import Array
from armnn_cli.files.labels import Labels, Prediction

PATH = "path"
ERROR = "error"  # Only between a worker and the store, which lists failures apart.
_TOP = {"top_classes": pa.int64(), "top_labels": pa.string(), "top_scores": pa.float64()}
RANKING = (PATH, "top_classes", "top_labels")


class ItemResult(NamedTuple):
    item: str
    outputs: Mapping[str, Array]
    error: str | None = None


class Columns:
    """Each output has a column of its values in row-major order, and a column of its shape."""

    def __init__(self, outputs: Mapping[str, TensorInfo], labels: Labels | None) -> None:
        self._outputs, self._labels = outputs, labels

    def table(self, results: Sequence[ItemResult]) -> pa.Table:
        errors = [each.error and each.error.encode(errors="backslashreplace") for each in results]
        columns = {
            PATH: pa.array([each.item for each in results], pa.string()),
            ERROR: pa.array(errors, pa.string()),
        }
        if self._labels:
            columns |= self._top_five(self._labels, results)
        for name, info in self._outputs.items():
            arrays = [each.outputs.get(name, np.empty(0, info.dtype)) for each in results]
            while name in columns or f"{name}.shape" in columns:
                name += "_"
            offsets = np.cumsum([0, *(array.size for array in arrays)])
            values = np.concatenate([array.ravel() for array in arrays])
            columns[name] = pa.LargeListArray.from_arrays(offsets, values)
            columns[f"{name}.shape"] = pa.array([a.shape for a in arrays], pa.list_(pa.int64()))
        return pa.table(columns)

    def _top_five(self, labels: Labels, results: Sequence[ItemResult]) -> dict[str, Any]:
        rankings: list[list[Prediction]] = []
        for each in results:
            tops = [] if each.error else labels.best(each.outputs, self._outputs)
            rankings.append([prediction for top in tops for prediction in top])
        # The columns are in the order of a prediction's fields.
        return {
            name: pa.array([[best[field] for best in top] for top in rankings], pa.list_(kind))
            for field, (name, kind) in enumerate(_TOP.items())
        }
