"""Draws speed-ups as an SVG chart: a panel of bars for each peer, on logarithmic axes."""

import math
from collections.abc import Mapping
from statistics import geometric_mean

NAMES, PANEL, HEADER, ROW, MARGIN = 150, 250, 78, 22, 44
WIN, LOSS, INK, FAINT = "#2a6fb0", "#d1622b", "#24292f", "#d8dee4"


def text(x: float, y: float, words: str, anchor: str = "middle", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {style}>{words}</text>'


def label(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 2 else 2}f}×"


def panel(left: float, peer: str, ratios: Mapping[str, float], names: list[str]) -> list[str]:
    low, high = math.log(min(1, *ratios.values())), math.log(max(2, *ratios.values()))
    unit = (PANEL - 2 * MARGIN) / (high - low)
    level = left + MARGIN - low * unit
    mean = label(geometric_mean(ratios.values()))
    shapes = [
        text(left + PANEL / 2, HEADER - 26, f"against {peer}", style='font-weight="bold"'),
        text(left + PANEL / 2, HEADER - 10, f"geometric mean {mean}"),
    ]
    for index, name in enumerate(names):
        if name not in ratios:
            continue
        top, length = HEADER + index * ROW, math.log(ratios[name]) * unit
        shapes.append(
            f'<rect x="{level + min(length, 0):.1f}" y="{top + 4}" width="{abs(length):.1f}" '
            f'height="{ROW - 8}" fill="{LOSS if length < 0 else WIN}"/>'
        )
        gap, anchor = (-4, "end") if length < 0 else (4, "start")
        shapes.append(text(level + length + gap, top + 15, label(ratios[name]), anchor))
    bottom = HEADER + len(names) * ROW
    shapes.append(f'<path d="M{level:.1f} {HEADER}V{bottom + 4}" stroke="{INK}"/>')
    return [*shapes, text(level, bottom + 17, "1×")]


def draw(speedups: Mapping[str, Mapping[str, float]]) -> str:
    """`speedups` is by peer, then by workload. The first peer orders the rows."""
    peers = {peer: ratios for peer, ratios in speedups.items() if ratios}
    first: Mapping[str, float] = next(iter(peers.values()), {})
    names = sorted(first, key=lambda name: -first[name])
    width, height = NAMES + PANEL * max(len(peers), 2), HEADER + len(names) * ROW + 28
    title = "How many times faster Top runs (each panel has its own logarithmic scale)"
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="{INK}">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(12, 24, title, "start", 'font-size="15"'),
    ]
    for index, name in enumerate(names):
        top = HEADER + index * ROW
        shapes.append(f'<path d="M12 {top}H{width - 12}" stroke="{FAINT}" stroke-width="0.5"/>')
        shapes.append(text(12, top + 15, name, "start"))
    for index, (peer, ratios) in enumerate(peers.items()):
        shapes += panel(NAMES + index * PANEL, peer, ratios, names)
    return "\n".join([*shapes, "</svg>\n"])
