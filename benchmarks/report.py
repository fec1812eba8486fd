"""Writing results into the docs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"

_ROW, _LEFT, _UNIT = 22, 230, 260  # Pixels: of a bar's row, of the labels, and of a ratio of 1.


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def replace_section(page: Path, name: str, text: str) -> None:
    """Put `text` between the page's `<!-- name -->` and `<!-- /name -->`."""
    pattern = re.compile(rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    content, count = pattern.subn(
        lambda found: f"{found[1]}{text}\n{found[2]}", page.read_text(encoding="utf-8")
    )
    if count != 1:
        raise ValueError(f"{page} must have one section marked {name}")
    page.write_text(content, encoding="utf-8")


def chart(ratios: Mapping[str, float]) -> str:
    """An SVG with a bar for each model's time over its fastest peer's."""
    width = round(_LEFT + _UNIT * max(1.2, *ratios.values()) + 60)
    height = _ROW * (len(ratios) + 2)
    parts = [f'<rect width="{width}" height="{height}" fill="white"/>']
    for row, (name, ratio) in enumerate(ratios.items(), 1):
        y, length = _ROW * row + 8, round(_UNIT * ratio)
        colour = "#2a7f62" if ratio <= 1 else "#c8553d"
        parts += [
            f'<text x="{_LEFT - 8}" y="{y + 12}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{_LEFT}" y="{y}" width="{length}" height="16" fill="{colour}"/>',
            f'<text x="{_LEFT + 6}" y="{y + 12}" fill="white">{ratio:.2f}</text>',
        ]
    x = _LEFT + _UNIT
    parts += [
        f'<path d="M{x} {_ROW}V{height - 10}" stroke="black" stroke-dasharray="4 3"/>',
        f'<text x="{x}" y="16" text-anchor="middle">the fastest peer (shorter is faster)</text>',
    ]
    size = f'width="{width}" height="{height}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])
