"""Plots of risk against n, with one panel for each source."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nextsym.risk import Risk

_COLUMNS = 3
_MARKERS = "osD^vP"


def plot(risks: Sequence[Risk], power: float = 0.0) -> Figure:
    """Draws n^power × risk. Risk itself is on a logarithmic axis, and a scaled one is not."""
    sources = list(dict.fromkeys(risk.source for risk in risks))
    columns = min(len(sources), _COLUMNS)
    rows = -(-len(sources) // columns)
    figure = Figure(figsize=(1.5 + 4.5 * columns, 4.2 * rows), dpi=110, layout="constrained")
    for index, source in enumerate(sources):
        axes = figure.add_subplot(rows, columns, index + 1)
        _draw([risk for risk in risks if risk.source == source], power, axes)
        axes.set_title(source, parse_math=False)
    return figure


def _draw(risks: list[Risk], power: float, axes: Axes) -> None:
    for index, predictor in enumerate(dict.fromkeys(risk.predictor for risk in risks)):
        points = [
            (r.length, r.bits, r.low_bits, r.high_bits) for r in risks if r.predictor == predictor
        ]
        lengths, *curves = np.array(sorted(points)).T
        mean, low, high = (curve * lengths**power for curve in curves)
        marker = _MARKERS[index % len(_MARKERS)]
        (line,) = axes.plot(lengths, mean, marker=marker, markersize=4, label=predictor)
        axes.fill_between(lengths, low, high, color=line.get_color(), alpha=0.18, linewidth=0)
    factor = {0.0: "", 0.5: "√n × ", 1.0: "n × "}.get(power, f"n^{power:g} × ")
    axes.set(xscale="log", xlabel="n", ylabel=f"{factor}KL risk, bits (95% interval)")
    ticks = sorted({risk.length for risk in risks if risk.length})
    axes.set_xticks(ticks, [f"{length:,}" for length in ticks])
    axes.set_xticks([], minor=True)
    if power:
        axes.set_ylim(bottom=0)
    else:
        # Less than a decade would magnify noise.
        axes.set_yscale("log")
        bottom, top = axes.get_ylim()
        axes.set_ylim(min(bottom, top / 10), top)
    axes.grid(alpha=0.25)
    for text in axes.legend(fontsize="small").get_texts():
        text.set_parse_math(False)
