"""Draws speed-ups as an SVG chart: a panel of bars for each peer, on logarithmic axes."""

import io
import re
from collections.abc import Mapping
from statistics import geometric_mean

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

TITLE = "How many times faster Top runs (each panel has its own logarithmic scale)"
WIN, LOSS, INK, FAINT = "#2a6fb0", "#d1622b", "#24292f", "#d8dee4"
# In inches. The frame is the height of the titles and of the horizontal axis.
NAMES, PANEL, FRAME, ROW = 1.5, 2.6, 1.3, 0.23
STYLE = {
    # An opaque background keeps the text readable on a dark page.
    "figure.facecolor": "white",
    "figure.constrained_layout.h_pad": 0.1,
    "figure.constrained_layout.w_pad": 0.1,
    "text.color": INK,
    "xtick.color": INK,
    "ytick.color": INK,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "svg.fonttype": "none",
    # Without a salt, the ids of elements are random.
    "svg.hashsalt": "top",
}
NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


def label(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 2 else 2}f}×"


def panel(axes: Axes, peer: str, ratios: Mapping[str, float], names: list[str]) -> None:
    shown = {row: ratios[name] for row, name in enumerate(names) if name in ratios}
    bars = axes.barh(
        list(shown),
        [ratio - 1 for ratio in shown.values()],
        left=1,
        height=0.64,
        color=[LOSS if ratio < 1 else WIN for ratio in shown.values()],
    )
    axes.bar_label(bars, [label(ratio) for ratio in shown.values()], padding=3)
    axes.axvline(1, color=INK, linewidth=0.8)

    low, high = min(1, *ratios.values()), max(2, *ratios.values())
    room_for_labels = (high / low) ** 0.33
    axes.set_xscale("log")
    axes.set_xlim(low / room_for_labels, high * room_for_labels)
    rules = [row - 0.5 for row in range(len(names))]
    axes.hlines(rules, *axes.get_xlim(), color=FAINT, linewidth=0.4, zorder=0)
    axes.set_xticks([1], ["1×"])
    axes.minorticks_off()
    axes.tick_params(left=False)
    axes.set_frame_on(False)
    axes.set_title(f"against {peer}", fontsize="medium", fontweight="bold", pad=18)
    mean = f"geometric mean {label(geometric_mean(ratios.values()))}"
    axes.annotate(mean, (0.5, 1), (0, 6), "axes fraction", "offset points", ha="center")


def draw(speedups: Mapping[str, Mapping[str, float]]) -> str:
    """`speedups` is by peer, then by workload. The first peer orders the rows."""
    peers = {peer: ratios for peer, ratios in speedups.items() if ratios}
    first: Mapping[str, float] = next(iter(peers.values()), {})
    names = sorted(first, key=lambda name: -first[name])
    size = NAMES + PANEL * max(len(peers), 2), FRAME + ROW * len(names)
    svg = io.StringIO()
    # The default style comes first, so that a user's matplotlibrc changes nothing.
    with style.context(["default", STYLE]):
        figure = Figure(figsize=size, layout="constrained")
        figure.suptitle(TITLE, x=0.01, ha="left", fontsize=11)
        for index, (peer, ratios) in enumerate(peers.items()):
            axes = figure.add_subplot(1, len(peers), index + 1)
            panel(axes, peer, ratios, names)
            axes.set_ylim(len(names) - 0.5, -0.5)
            axes.set_yticks([])
            if index == 0:
                axes.set_yticks(range(len(names)), names)
        figure.savefig(svg, format="svg", metadata=NO_METADATA)
    # Drops the indentation and the trailing spaces.
    return re.sub(r"(?m)^ +| +$", "", svg.getvalue())
