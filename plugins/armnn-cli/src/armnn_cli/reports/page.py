"""A profile as one HTML page that loads nothing else."""

import html
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from string import Template

from armnn import MemoryBlock
from armnn_cli.analysis.timing import LayerTime, Profile
from armnn_cli.reports.colors import backend_colors
from armnn_cli.summary import describe_memory
from armnn_cli.terminal import format_bytes, format_shape, plain


def as_page(profile: Profile, title: str) -> str:
    layers = profile.layers
    colors = backend_colors([each.backend for each in layers] + [b.backend for b in profile.blocks])
    legend = (
        f'<span><i style="background:{color}"></i>{_text(name)}</span>'
        for name, color in colors.items()
    )
    page = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return Template(page).substitute(
        title=_text(title),
        run_ms=f"{profile.run_ms:.3f}",
        layers_ms=f"{profile.layers_ms:.3f}",
        runs=profile.runs,
        count=len(layers),
        legend="".join(legend),
        times=_times(layers, colors),
        memory=describe_memory(profile.memory),
        arenas="".join(_arenas(profile, colors)) or "<p>No tensor lies between two layers.</p>",
        rows="\n".join(_rows(layers, colors)),
    )


def _text(name: str) -> str:
    return html.escape(plain(name))


def _chart(kind: str, axis: str, top: str, steps: int, boxes: Iterator[str]) -> str:
    """In every chart x counts steps, so they line up. y runs upwards from 0 to 1."""
    return (
        f'<figure class="{kind}"><div class="axis"><span>{top}</span><span>{axis}</span>'
        f'<span>0</span></div><svg role="img" aria-label="{axis} against steps" '
        f'viewBox="0 0 {steps or 1} 1" preserveAspectRatio="none">{"".join(boxes)}</svg>'
        f"<figcaption><span>step 0</span><span>step {max(steps - 1, 0)}</span></figcaption>"
        "</figure>"
    )


def _box(steps: tuple[int, int], bottom: float, height: float, color: str, about: str) -> str:
    first, last = steps
    return (
        f'<rect x="{first}" width="{last - first + 1}" y="{bottom:.6f}" height="{height:.6f}" '
        f'fill="{color}"><title>{_text(about)}</title></rect>'
    )


def _times(layers: Sequence[LayerTime], colors: Mapping[str, str]) -> str:
    longest = max((layer.ms for layer in layers), default=0)
    boxes = (
        _box(
            (step, step),
            0,
            layer.ms / (longest or 1),
            colors[layer.backend],
            f"{layer.op}, {layer.ms:.3f} ms: {layer.name}",
        )
        for step, layer in enumerate(layers)
    )
    return _chart("times", "time", f"{longest:.3f} ms", len(layers), boxes)


def _arenas(profile: Profile, colors: Mapping[str, str]) -> Iterator[str]:
    arenas: defaultdict[str, list[MemoryBlock]] = defaultdict(list)
    for block in profile.blocks:
        arenas[block.backend].append(block)
    for backend, blocks in arenas.items():
        end = max(block.offset + block.size for block in blocks) or 1
        boxes = (
            _box(
                (block.first_step, block.last_step),
                block.offset / end,
                block.size / end,
                colors[backend],
                f"{format_bytes(block.size)} at {block.offset:,}: {_name(block, profile.layers)}",
            )
            for block in blocks
        )
        yield f"<h3>The arena of {_text(backend)}</h3>"
        yield _chart("arena", "offset", format_bytes(end), len(profile.layers), boxes)


def _name(block: MemoryBlock, layers: Sequence[LayerTime]) -> str:
    makers = layers[block.first_step : block.first_step + 1]
    return block.name or "".join(f"from {layer.name}" for layer in makers)


def _rows(layers: Sequence[LayerTime], colors: Mapping[str, str]) -> Iterator[str]:
    largest = max((layer.share for layer in layers), default=0) or 1
    for step, layer in enumerate(layers):
        rate = layer.gflops_per_second
        bar = f"--color:{colors[layer.backend]};--width:{0.5 * layer.share / largest:.1%}"
        yield (
            f'<tr data-step="{step}"><td data-value="{step}">{step}</td>'
            f'<td data-value="{layer.ms}">{layer.ms:.3f}</td>'
            f'<td data-value="{layer.share}" class="bar" style="{bar}">{layer.share:.1%}</td>'
            f'<td data-value="{rate or 0}">{f"{rate:.1f}" if rate else ""}</td>'
            f"<td>{_text(layer.backend)}</td><td>{_text(layer.op)}</td>"
            f'<td>{format_shape(layer.shape)}</td><td tabindex="0">{_text(layer.name)}</td></tr>'
        )
