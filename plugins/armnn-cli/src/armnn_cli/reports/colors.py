"""One colour for each backend, the same in every report."""

import itertools
from collections.abc import Iterable

_PALETTE = ("#56b4e9", "#e69f00", "#5cc9a7", "#cc79a7", "#f0e442")  # Colour-blind safe.


def backend_colors(backends: Iterable[str]) -> dict[str, str]:
    return dict(zip(sorted(set(backends)), itertools.cycle(_PALETTE)))
